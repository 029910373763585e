// What the two lattice kernels share: the update rule as a table, and the readings of a state.

// The threshold below which a site becomes +, from its own spin plus one and the sum over its
// neighbours of their spin plus one.
fn spin_threshold(own: u32, around: u32) -> u32 {
    return tables[8u * own + around];
}

fn pattern_bit(site: u32) -> u32 {
    return (tables[PATTERN_AT + site / 32u] >> (site % 32u)) & 1u;
}

struct Totals {
    ups: u32,
    broken: u32,
    off_pattern: u32,
    odd_broken: u32,
    number: u32,
}

fn read_totals(counted: Totals, which: u32) -> u32 {
    let magnetization = 2 * i32(counted.ups) - i32(SITES);
    switch which {
        case UPS: {
            return counted.ups;
        }
        case ABS_MAGNETIZATION: {
            return u32(abs(magnetization));
        }
        case ENERGY: {
            let bonds = 2 * i32(counted.broken) - i32(BONDS);
            if FIELD_QUANTA == 0.0 {
                return bitcast<u32>(bonds);
            }
            let quanta = round(FIELD_QUANTA * f32(magnetization));
            return bitcast<u32>(f32(bonds) - quanta * FIELD_QUANTUM);
        }
        case OFF_PATTERN: {
            return counted.off_pattern;
        }
        case PARITY: {
            return counted.ups & 1u;
        }
        case SIGN: {
            return u32(sign(magnetization) + 1);
        }
        case IMBALANCE: {
            return 2u * counted.odd_broken - counted.broken;
        }
        default: {
            return counted.number;
        }
    }
}
