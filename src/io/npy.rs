//! NumPy's `.npy` format.

use std::path::Path;

use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use ndarray_npy::npy::header::Header;

use super::Array;
use super::file::{count_values, in_file, quoted};
use crate::error::Result;

/// The longest header. NumPy's are about 128 bytes.
const MAX_HEADER_BYTES: usize = 1024;

/// Reads an array of booleans, integers or floats, in either byte order and either memory order.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Array> {
    if !has_plain_header(bytes) {
        return Err(in_file(
            path,
            "its header is not that of a plain array of numbers; save one with `np.save`",
        ));
    }
    let mut data = bytes;
    let header = Header::from_reader(&mut data).map_err(|error| in_file(path, error))?;
    let count = count_values(path, &header.shape)?;
    let dtype = header.type_descriptor.as_string().map_or("", String::as_str);
    let (size, convert) = element(dtype.get(1..).unwrap_or_default()).ok_or_else(|| {
        in_file(
            path,
            format!("its dtype is {}; save real numbers, as `.astype(float)` gives", quoted(dtype)),
        )
    })?;
    if data.len() != count * size {
        return Err(in_file(
            path,
            format!("has {} bytes of data, but its shape needs {}", data.len(), count * size),
        ));
    }
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    let big_endian = dtype.starts_with('>');
    let bits = |bytes: &[u8]| {
        if big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    };
    let stored = data.chunks_exact(size).map(bits).map(convert).collect();
    let array =
        ArrayD::from_shape_vec(IxDyn(&header.shape).set_f(header.layout.is_fortran()), stored)
            .map_err(|error| in_file(path, error))?;
    let values: Vec<f64> = array.iter().copied().collect();
    if let Some(index) = values.iter().position(|value| !value.is_finite()) {
        return Err(in_file(
            path,
            format!("`.flat[{index}]` is {}; every value must be finite", values[index]),
        ));
    }
    let shape = if header.shape.is_empty() { vec![1] } else { header.shape };
    Ok(Array { shape, values })
}

/// Whether the header is short and flat: its parser allocates the stated length, and recurses on brackets.
fn has_plain_header(bytes: &[u8]) -> bool {
    let (length, rest) = match *bytes.get(6..).unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] | [_, _, a, b, 0, 0, ref rest @ ..] => {
            (u16::from_le_bytes([a, b]).into(), rest)
        }
        _ => return false,
    };
    let brackets = |header: &[u8]| header.iter().filter(|byte| b"{[(".contains(byte)).count();
    length <= MAX_HEADER_BYTES && rest.get(..length).is_some_and(|header| brackets(header) == 2)
}

/// Turns an element's bits into its value.
type Convert = fn(u64) -> f64;

/// The size in bytes and the meaning of a dtype such as `f8`.
fn element(code: &str) -> Option<(usize, Convert)> {
    let convert: Convert = match code {
        "b1" | "u1" | "u2" | "u4" | "u8" => |bits| bits as f64,
        "i1" => |bits| f64::from(bits as i8),
        "i2" => |bits| f64::from(bits as i16),
        "i4" => |bits| f64::from(bits as i32),
        "i8" => |bits| bits as i64 as f64,
        "f2" => half_precision,
        "f4" => |bits| f64::from(f32::from_bits(bits as u32)),
        "f8" => f64::from_bits,
        _ => return None,
    };
    Some((code[1..].parse().ok()?, convert))
}

/// IEEE 754 binary16: a sign, 5 bits of exponent and 10 of fraction.
fn half_precision(bits: u64) -> f64 {
    let fraction = (bits & 0x3ff) as f64;
    let magnitude = match (bits >> 10 & 0x1f) as i32 {
        0 => libm::ldexp(fraction, -24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => libm::ldexp(1024.0 + fraction, exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}
