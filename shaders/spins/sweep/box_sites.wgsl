// The sites of a plain box, for sweeps. Their neighbours are worked out, and not looked up.
//
// Twin of src/spaces/spins/sweep/box_sites.rs.
// Takes from spins/sweep/mod.wgsl: Around, add_links, load.
// Takes from spins/lattice.wgsl: SITES, STRIDES, coordinates, neighbours.
// Takes from Rust: DIM, OUTSIDE, SEQUENTIAL, SIDES, SLOTS, WRAPS.
// Defines: HAS_EMPTY_SLOTS, Neighbourhood, neighbourhood_at, surround.

const HAS_EMPTY_SLOTS = SEQUENTIAL || SIDES[0] % 2u == 1u;

struct Neighbourhood {
    site: u32,
    at: vec3<u32>,
}

fn neighbourhood_at(phase: u32, slot: u32) -> Neighbourhood {
    if SEQUENTIAL {
        return Neighbourhood(min(phase * SLOTS + slot, SITES), coordinates(phase * SLOTS + slot));
    }
    const ROW_SLOTS = (SIDES[0] + 1u) / 2u;
    let row = slot / ROW_SLOTS;
    let y = select(row % SIDES[1], row, DIM < 3u);
    let z = select(row / SIDES[1], 0u, DIM < 3u);
    let x = 2u * (slot % ROW_SLOTS) + ((y + z + phase) & 1u);
    let site = x + STRIDES[1] * y + STRIDES[2] * z;
    return Neighbourhood(select(site, SITES, HAS_EMPTY_SLOTS && x == SIDES[0]), vec3(x, y, z));
}

// Absent neighbours count as − and + in turn, and the kind is 1 if one is left over.
fn surround(copy: u32, neighbourhood: Neighbourhood) -> Around {
    var ups = vec3(0u);
    var odd = 0u;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        let near = neighbours(neighbourhood.site, neighbourhood.at[axis], SIDES[axis], STRIDES[axis], WRAPS[axis]);
        let before = spins_at(copy, near.x, WRAPS[axis], &odd);
        ups = add_links(ups, before, spins_at(copy, near.y, WRAPS[axis], &odd));
    }
    return Around(ups, odd);
}

fn spins_at(copy: u32, site: u32, inside: bool, odd: ptr<function, u32>) -> u32 {
    if inside || site != SITES {
        return load(copy * SITES + site);
    }
    let filled = OUTSIDE + *odd;
    *odd = filled & 1u;
    return 0u - (filled >> 1u);
}
