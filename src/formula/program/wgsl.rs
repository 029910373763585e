//! Code as a WGSL function.
//!
//! A GPU may give any value for NaN or infinity, so two finite numbers stand for them, and the helpers in
//! `formula.wgsl` do arithmetic on those. Interval analysis finds the steps that can do without.

use super::code::{Code, Factor, Op, Uniform};
use crate::formula::VOID;
use crate::formula::evaluate::Arithmetic;
use crate::formula::graph::{Binary, Id, Unary};
use crate::formula::interval::Interval;

/// The helpers that generated functions call.
pub const WGSL: &str = include_str!("../../../shaders/formula/arithmetic.wgsl");
/// Rows in one pass of a loop.
pub const UNROLL: usize = 8;

/// `FORMULA_INF` and `FORMULA_NAN` in the shader.
const INFINITY: f32 = 1e38;
const NAN: f32 = 2e38;
/// Sums and products are guarded if they can overflow with inputs of this size. Domains are guarded for all inputs.
const INPUT_SIZE: f64 = (1 << 24) as f64;

/// `value` as the shader holds it.
pub fn encode(value: f32) -> f32 {
    if value.is_nan() { NAN } else { value.clamp(-INFINITY, INFINITY) }
}

fn literal(value: f32) -> String {
    let value = encode(value);
    if value.is_sign_negative() { format!("({value:e}f)") } else { format!("{value:e}f") }
}

/// A WGSL expression, and what is known of its value.
#[derive(Clone)]
struct Value {
    text: String,
    /// Its range over all inputs.
    range: Interval,
    /// Its range over inputs up to [`INPUT_SIZE`].
    usual: Interval,
    /// Whether it may stand for NaN or an infinity.
    special: bool,
}

impl Value {
    fn within(text: String, range: Interval) -> Self {
        Self {
            text,
            range,
            usual: range,
            special: range.nan || range.size() >= f64::from(INFINITY),
        }
    }

    fn number(value: f32) -> Self {
        Self::within(literal(value), Interval::constant(value.into()))
    }

    /// The result of an operation, written as `plain` unless it `needs_guard` or may be invalid.
    fn result(
        range: Interval,
        usual: Interval,
        needs_guard: bool,
        plain: String,
        guarded: String,
    ) -> Self {
        let special = needs_guard || range.nan || usual.size() >= f64::from(INFINITY);
        // As the device rounds, so that what underflows there is not taken for positive here.
        let round = |end: f64| {
            if end.abs() < 1e-30 { 0.0 } else { f64::from((end as f32).clamp(-INFINITY, INFINITY)) }
        };
        let range = Interval { low: round(range.low), high: round(range.high), ..range };
        Self { text: if special { guarded } else { plain }, range, usual, special }
    }

    fn unary(op: Unary, a: &Self) -> Self {
        let (plain, guarded) = match op {
            Unary::Exp => ("exp", "exp"),
            Unary::Log => ("log", "log"),
            Unary::Sqrt => ("sqrt", "sqrt"),
            Unary::Abs => ("abs", "abs"),
            Unary::Sin => ("formula_sin", "sin"),
            Unary::Cos => ("formula_cos", "cos"),
            Unary::Tanh => ("formula_tanh", "tanh"),
            Unary::Lgamma => ("formula_lgamma", "lgamma"),
            Unary::Softplus => ("formula_softplus", "softplus"),
        };
        let pole = matches!(op, Unary::Log | Unary::Lgamma) && a.range.low <= 0.0;
        let (plain, guarded) =
            (format!("{plain}({})", a.text), format!("formula_{guarded}({})", a.text));
        Self::result(
            Interval::unary(op, &a.range),
            Interval::unary(op, &a.usual),
            a.special || pole,
            plain,
            guarded,
        )
    }

    fn binary(op: Binary, a: &Self, b: &Self) -> Self {
        let (x, y) = (&a.text, &b.text);
        let (plain, name) = match op {
            Binary::Add => (format!("({x} + {y})"), "add"),
            Binary::Sub => (format!("({x} - {y})"), "sub"),
            Binary::Mul => (format!("({x} * {y})"), "mul"),
            Binary::Div => (format!("({x} / {y})"), "div"),
            Binary::Pow => (format!("pow({x}, {y})"), "pow"),
            Binary::Min => (format!("min({x}, {y})"), "min"),
            Binary::Max => (format!("max({x}, {y})"), "max"),
            Binary::Less => (format!("f32({x} < {y})"), "less"),
            Binary::AtMost => (format!("f32({x} <= {y})"), "at_most"),
            Binary::Equal => (format!("f32({x} == {y})"), "equal"),
        };
        let pole = (op == Binary::Div && b.range.contains(0.0))
            || (op == Binary::Pow && a.range.low <= 0.0);
        let (range, usual) =
            (Interval::binary(op, &a.range, &b.range), Interval::binary(op, &a.usual, &b.usual));
        Self::result(
            range,
            usual,
            a.special || b.special || pole,
            plain,
            format!("formula_{name}({x}, {y})"),
        )
    }

    fn square(&self) -> Self {
        let [range, usual] = [self.range, self.usual]
            .map(|a| Interval::binary(Binary::Pow, &a, &Interval::constant(2.0)));
        Self { range, usual, ..Self::binary(Binary::Mul, self, self) }
    }

    fn choose(condition: &Self, a: &Self, b: &Self) -> Self {
        let mut text = format!("select({}, {}, {} == 0.0)", a.text, b.text, condition.text);
        if condition.special {
            text = format!("formula_unless_nan({text}, {})", condition.text);
        }
        Self {
            text,
            range: Interval::choose(&condition.range, &a.range, &b.range),
            usual: Interval::choose(&condition.usual, &a.usual, &b.usual),
            special: condition.special || a.special || b.special,
        }
    }
}

struct Writer<'a> {
    code: &'a Code,
    input: &'a dyn Fn(usize) -> String,
    table_at: u32,
    columns: Vec<Value>,
    values: Vec<Value>,
}

/// `fn {name}() -> f32`.
pub fn function(code: &Code, name: &str, input: &dyn Fn(usize) -> String, table_at: u32) -> String {
    let column = |index: usize| {
        let entries =
            code.table.iter().skip(index).step_by(code.columns).map(|&entry| f64::from(entry));
        Value::within(
            format!("bitcast<f32>(tables[formula_row + {index}u])"),
            Interval::hull(entries),
        )
    };
    let (columns, values) =
        ((0..code.columns).map(column).collect(), vec![Value::number(0.0); code.ops.len()]);
    let mut writer = Writer { code, input, table_at, columns, values };
    let body = writer.statements(&code.schedule());
    let result = &writer.values[code.result];
    let mut value = format!("clamp({}, {}, {})", result.text, literal(VOID), literal(-VOID));
    if result.special {
        value = format!("select({value}, {}, {} > FORMULA_INF)", literal(VOID), result.text);
    }
    format!("fn {name}() -> f32 {{\n{body}    return {value};\n}}\n")
}

impl Writer<'_> {
    fn statements(&mut self, steps: &[Id]) -> String {
        let mut text = String::new();
        for &id in steps {
            let name = format!("formula_{id}");
            let values = &self.values;
            let value = match self.code.ops[id] {
                Op::Input(index) => {
                    let [range, usual] =
                        [INFINITY.into(), INPUT_SIZE].map(|size| Interval::hull([-size, size]));
                    Value { text: (self.input)(index), range, usual, special: false }
                }
                Op::Sum(constant, ref terms) => self.sum(constant, terms),
                Op::Unary(op, a) => Value::unary(op, &values[a]),
                Op::Binary(op, a, b) => Value::binary(op, &values[a], &values[b]),
                Op::If(condition, a, b) => {
                    Value::choose(&values[condition], &values[a], &values[b])
                }
                Op::Rows(body) => self.sum_rows(&format!("{name}_total"), body, &mut text),
            };
            text += &format!("    let {name} = {};\n", value.text);
            self.values[id] = Value { text: name, ..value };
        }
        text
    }

    fn uniform(&self, uniform: Uniform) -> Value {
        match uniform {
            Uniform::Fixed(bits) => Value::number(f32::from_bits(bits)),
            Uniform::Column(index) => self.columns[index].clone(),
        }
    }

    fn sum(&self, constant: Uniform, terms: &[(Uniform, Factor)]) -> Value {
        let term = |&(coefficient, factor): &(Uniform, Factor)| {
            let mut value = self.values[factor.value].clone();
            if factor.shift != 0 {
                value = Value::binary(
                    Binary::Add,
                    &value,
                    &Value::number(f32::from_bits(factor.shift)),
                );
            }
            if factor.squared {
                value = value.square();
            }
            let one = coefficient == Uniform::Fixed(1f32.to_bits());
            if one { value } else { Value::binary(Binary::Mul, &self.uniform(coefficient), &value) }
        };
        let parts = (constant != Uniform::Fixed(0))
            .then(|| self.uniform(constant))
            .into_iter()
            .chain(terms.iter().map(term));
        parts
            .reduce(|sum, part| Value::binary(Binary::Add, &sum, &part))
            .unwrap_or_else(|| Value::number(0.0))
    }

    /// Appends to `text` a loop that leaves its sum in a variable called `total`.
    fn sum_rows(&mut self, total: &str, body: Id, text: &mut String) -> Value {
        let Code { rows, columns, .. } = *self.code;
        let statements = self.statements(&self.code.schedule_rows(body));
        let term = &self.values[body];
        let sum = Value {
            text: total.into(),
            ..Value::binary(Binary::Mul, &Value::number(rows as f32), term)
        };
        let add = |to: &str, term: &str| {
            if sum.special {
                format!("{to} = formula_add({to}, {term});")
            } else {
                format!("{to} += {term};")
            }
        };
        let block = |rows: usize| {
            let row = |row: usize| {
                let (offset, add) = (row * columns, add("formula_block", &term.text));
                format!(
                    "    {{\n    let formula_row = formula_at + {offset}u;\n{statements}    {add}\n    }}\n"
                )
            };
            let rows: String = (0..rows).map(row).collect();
            format!("    var formula_block = 0f;\n{rows}    {}\n", add(total, "formula_block"))
        };
        let (start, stride) = (self.table_at as usize, UNROLL * columns);
        let end = start + rows / UNROLL * stride;
        *text += &format!(
            "    var {total} = 0f;\n    for (var formula_at = {start}u; formula_at < {end}u; formula_at += {stride}u) \
             {{\n{}    }}\n    {{\n    let formula_at = {end}u;\n{}    }}\n",
            block(UNROLL),
            block(rows % UNROLL),
        );
        sum
    }
}
