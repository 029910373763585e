//! Assembles WGSL from files and constants generated in Rust.

use std::collections::HashMap;
use std::fmt::Write;

use super::Reading;
use crate::formula::{Program, VOID};

/// A loop `for (var i = 0u; i < COUNT; i++) {` with this comment is written out pass by pass. Its
/// index is then a constant, so arrays stay in registers whatever the driver's compiler would do.
/// A slow compiler is given long ones as plain loops, unless they declare constants.
const UNROLLED: &str = "// unrolled";

/// WGSL under construction.
#[derive(Clone, Default)]
pub struct ShaderText {
    text: String,
    counts: HashMap<&'static str, usize>,
    /// Loop passes in a step, as noted by [`ShaderText::passes`].
    pub passes: u32,
    /// Arithmetic operations in the longest call noted by [`ShaderText::operations`].
    pub operations: usize,
}

/// A Rust value that has a WGSL spelling.
pub trait Literal {
    fn literal(&self) -> String;
}

impl Literal for u32 {
    fn literal(&self) -> String {
        format!("{self}u")
    }
}

impl Literal for Reading {
    fn literal(&self) -> String {
        self.0.literal()
    }
}

impl Literal for bool {
    fn literal(&self) -> String {
        self.to_string()
    }
}

impl Literal for f32 {
    fn literal(&self) -> String {
        format!("{:e}f", self.clamp(-3e38, 3e38))
    }
}

/// WGSL has no empty arrays, so an empty list becomes one zero.
impl<T: Literal + Default> Literal for [T] {
    fn literal(&self) -> String {
        let items: Vec<_> = self.iter().map(T::literal).collect();
        format!(
            "array({})",
            if items.is_empty() { T::default().literal() } else { items.join(", ") }
        )
    }
}

impl ShaderText {
    /// Declares a constant. Its value is then part of the text, and another value is another compile.
    pub fn constant(mut self, name: &str, value: &(impl Literal + ?Sized)) -> Self {
        let _ = writeln!(self.text, "const {name} = {};", value.literal());
        self
    }

    /// A `u32` constant that may bound an unrolled loop.
    pub fn count(mut self, name: &'static str, count: usize) -> Self {
        self.counts.insert(name, count);
        self.constant(name, &(count as u32))
    }

    /// Appends WGSL. Declarations may come in any order.
    pub fn code(mut self, code: &str) -> Self {
        self.text.push_str(code);
        self.text.push('\n');
        self
    }

    /// Adds the function `name`, with this signature and body, unless the text already has one.
    pub fn unless_defined(self, name: &str, rest: &str) -> Self {
        let opening = format!("fn {name}(");
        if self.text.lines().any(|line| line.starts_with(&opening)) {
            return self;
        }
        self.code(&format!("fn {name}{rest}"))
    }

    /// Notes that a part of the kernel adds so many loop passes to a step.
    pub fn passes(mut self, passes: u32) -> Self {
        self.passes += passes;
        self
    }

    /// Notes a call of so many arithmetic operations that the cost of a step leaves out.
    pub fn operations(mut self, operations: usize) -> Self {
        self.operations = self.operations.max(operations);
        self
    }

    /// Defines `accepts(rise, coin)` from a rule's program.
    pub fn acceptance(self, rule: &Program) -> Self {
        self.code(&rule.wgsl("acceptance", &|_| "log_ratio".into(), 0))
            .constant("ACCEPTANCE_OFFSET", &(rule.offset() as f32))
            .constant("VOID", &VOID)
            .code(include_str!("../../shaders/kernel/acceptance.wgsl"))
    }

    /// The text, with marked loops of up to `longest_unrolled` passes written out.
    pub fn finish(&self, longest_unrolled: usize) -> String {
        let mut out = String::new();
        self.unroll(&self.text.lines().collect::<Vec<_>>(), longest_unrolled, &mut out);
        out
    }

    fn unroll(&self, mut lines: &[&str], longest: usize, out: &mut String) {
        while let [line, rest @ ..] = lines {
            lines = rest;
            let Some((index, count, length)) = self.unrolled_loop(line, rest, longest) else {
                let _ = writeln!(out, "{line}");
                continue;
            };
            for pass in 0..count {
                let _ = writeln!(out, "{{ const {index} = {pass}u;");
                self.unroll(&rest[..length], longest, out);
                out.push_str("}\n");
            }
            lines = &rest[length + 1..];
        }
    }

    /// The index, the number of passes and the lines in the body, if `line` opens such a loop.
    fn unrolled_loop<'a>(
        &self,
        line: &'a str,
        rest: &[&str],
        longest: usize,
    ) -> Option<(&'a str, usize, usize)> {
        let (indent, header) = line.strip_suffix(UNROLLED)?.split_once("for (var ")?;
        let index = header.split_once(' ')?.0;
        let bound = header.split_once("< ")?.1.split_once(';')?.0;
        let length = rest.iter().position(|line| line.strip_prefix(indent) == Some("}"))?;
        let count = *self.counts.get(bound)?;
        let declares_constant = rest[..length].iter().any(|line| line.contains("const "));
        (count <= longest || declares_constant).then_some((index, count, length))
    }
}
