// What can be read from one permutation: distances, cycles, and its number in a list.
// `item_at(position, relative)` gives the permutation.

const CAYLEY = 0u;
const FOOTRULE = 1u;
const SPEARMAN = 2u;
const KENDALL = 3u;
const HAMMING = 4u;

// What an item at a position adds to a metric that is a sum over positions.
fn term(metric: u32, position: u32, item: u32) -> i32 {
    let gap = i32(item) - i32(position);
    if metric == FOOTRULE {
        return abs(gap);
    }
    return select(i32(gap != 0), gap * gap, metric == SPEARMAN);
}

fn sum_of_terms(metric: u32, relative: bool) -> u32 {
    var sum = 0;
    for (var position = 0u; position < ITEMS; position++) {
        sum += term(metric, position, item_at(position, relative));
    }
    return u32(sum);
}

fn inversions() -> u32 {
    var seen: array<u32, SET_WORDS>;
    var count = 0u;
    for (var position = 0u; position < ITEMS; position++) {
        let item = item_at(position, false);
        for (var index = 0u; index < SET_WORDS; index++) { // unrolled
            let here = index == item / 32u;
            let later = select(seen[index], seen[index] >> (item % 32u), here);
            count += select(0u, countOneBits(later), index >= item / 32u);
            seen[index] |= u32(here) << (item % 32u);
        }
    }
    return count;
}

// The number of cycles, and of the cycle type where partitions are listed. The loops are flat, so
// their passes are bounded however invocations diverge.
fn cycles(relative: bool) -> vec2<u32> {
    var seen: array<u32, SET_WORDS>;
    var copies: array<u32, LONGEST_PART + 1u>;
    var count = 0u;
    var at = 0u;
    var run = 0u;
    for (var first = 0u; first < ITEMS;) {
        let mark = 1u << (at % 32u);
        if (seen[at / 32u] & mark) == 0u {
            seen[at / 32u] |= mark;
            at = item_at(at, relative);
            run++;
        } else {
            count += u32(run != 0u);
            copies[min(run, LONGEST_PART)]++;
            first++;
            at = first;
            run = 0u;
        }
    }
    var number = 0u;
    var left = ITEMS;
    for (var part = LONGEST_PART; part > 1u;) {
        if copies[part] == 0u {
            part--;
        } else {
            number += tables[PARTITIONS_AT + left * (ITEMS + 1u) + part - 1u];
            left -= part;
            copies[part]--;
        }
    }
    return vec2(count, number);
}

fn distance_from_identity() -> u32 {
    if METRIC == CAYLEY {
        return ITEMS - cycles(false).x;
    }
    if METRIC == KENDALL {
        return inversions();
    }
    return sum_of_terms(METRIC, false);
}

// The place in lexicographic order, for at most 12 items.
fn rank() -> u32 {
    var number = 0u;
    var unused = ~0u;
    for (var position = 0u; position < ITEMS; position++) {
        let mark = 1u << item_at(position, false);
        number = number * (ITEMS - position) + countOneBits(unused & (mark - 1u));
        unused ^= mark;
    }
    return number;
}
