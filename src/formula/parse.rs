//! Recursive descent from tokens to a graph. An index sum is expanded by reading its body once a term.

use super::graph::{Binary, ExpressionGraph, Id, Node, Unary};
use super::token::{Mistake, Token, tokenize};
use super::{Formula, Scope, Variables};
use crate::error::{Error, suggestion};

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 200;
/// Tokens, counting a sum's body once for each term.
const MAX_EXPANDED: usize = 1 << 20;
/// Operations in the bodies of `sum(rows, …)`, times the rows.
const MAX_ROW_OPERATIONS: usize = 1 << 27;

const UNARY: [(&str, Unary); 9] = [
    ("exp", Unary::Exp),
    ("log", Unary::Log),
    ("sqrt", Unary::Sqrt),
    ("abs", Unary::Abs),
    ("sin", Unary::Sin),
    ("cos", Unary::Cos),
    ("tanh", Unary::Tanh),
    ("lgamma", Unary::Lgamma),
    ("softplus", Unary::Softplus),
];
const CONSTANTS: [(&str, f64); 2] = [("pi", std::f64::consts::PI), ("inf", f64::INFINITY)];

type Parsed<T = Id> = Result<T, Mistake>;

/// Parses `text`, the value of `key`.
pub fn parse(key: &str, text: &str, scope: &Scope) -> Result<Formula, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::input(
            key,
            format!("the formula has {} bytes, and the limit is 64 KiB", text.len()),
        ));
    }
    let formula = tokenize(text).and_then(|tokens| Parser::new(tokens, scope).formula());
    let formula = formula.map_err(|mistake| Error::input(key, mistake.show(text)))?;
    let operations =
        formula.loops.values().map(Vec::len).sum::<usize>().saturating_mul(formula.rows());
    if operations > MAX_ROW_OPERATIONS {
        let problem = format!(
            "the sums over rows take {operations} operations, and the limit is {MAX_ROW_OPERATIONS}"
        );
        return Err(Error::input(key, problem));
    }
    Ok(formula)
}

fn functions<'a>() -> impl Iterator<Item = &'a str> {
    UNARY.into_iter().map(|(name, _)| name).chain(["log1p", "expm1", "min", "max", "if", "sum"])
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    scope: &'a Scope<'a>,
    graph: ExpressionGraph,
    position: usize,
    depth: usize,
    expanded: usize,
    /// The indices of the enclosing sums, outermost first.
    indices: Vec<(&'a str, f64)>,
    in_rows: bool,
    /// Within an empty sum or a branch that a constant rules out, where any index will do.
    unused: bool,
    r2: Option<Id>,
}

impl<'a> Parser<'a> {
    fn new(tokens: Vec<(Token<'a>, usize)>, scope: &'a Scope<'a>) -> Self {
        let (graph, indices) = (ExpressionGraph::default(), Vec::new());
        Self {
            tokens,
            scope,
            graph,
            position: 0,
            depth: 0,
            expanded: 0,
            indices,
            in_rows: false,
            unused: false,
            r2: None,
        }
    }

    fn formula(mut self) -> Parsed<Formula> {
        let root = self.comparison()?;
        if self.peek() != Token::End {
            return self.expected("an operator");
        }
        Ok(Formula::extract(&self.graph.nodes, root, self.scope.data.as_ref()))
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.position].0
    }

    fn advance(&mut self) {
        self.position += 1;
        self.expanded += 1;
    }

    fn take(&mut self, symbols: &[&str]) -> Option<&'static str> {
        let Token::Symbol(symbol) = self.peek() else { return None };
        symbols.contains(&symbol).then(|| {
            self.advance();
            symbol
        })
    }

    fn require(&mut self, symbol: &str) -> Parsed<()> {
        self.take(&[symbol]).map_or_else(|| self.expected(&format!("`{symbol}`")), |_| Ok(()))
    }

    fn fail<T>(&self, position: usize, problem: impl Into<String>) -> Parsed<T> {
        Err(Mistake { at: self.tokens[position].1, problem: problem.into() })
    }

    fn expected<T>(&self, wanted: &str) -> Parsed<T> {
        let found = match self.peek() {
            Token::Number(_) => "a number".into(),
            Token::Name(word) | Token::Symbol(word) => format!("`{word}`"),
            Token::End => "the end of the formula".into(),
        };
        self.fail(self.position, format!("expected {wanted}, found {found}"))
    }

    /// A chain such as `0 < x <= 1` holds when each link does.
    fn comparison(&mut self) -> Parsed {
        let mut left = self.addition()?;
        let mut chain = None;
        while let Some(symbol) = self.take(&["<", "<=", ">", ">=", "==", "!="]) {
            let right = self.addition()?;
            let link = match symbol {
                "<" => self.graph.binary(Binary::Less, left, right),
                "<=" => self.graph.binary(Binary::AtMost, left, right),
                ">" => self.graph.binary(Binary::Less, right, left),
                ">=" => self.graph.binary(Binary::AtMost, right, left),
                _ => self.graph.binary(Binary::Equal, left, right),
            };
            let link = if symbol == "!=" {
                self.graph.with_constant(Binary::Equal, link, 0.0)
            } else {
                link
            };
            chain = Some(chain.map_or(link, |chain| self.graph.binary(Binary::Mul, chain, link)));
            left = right;
        }
        Ok(chain.unwrap_or(left))
    }

    fn addition(&mut self) -> Parsed {
        let mut left = self.product()?;
        while let Some(symbol) = self.take(&["+", "-"]) {
            let right = self.product()?;
            left = self.graph.binary(
                if symbol == "+" { Binary::Add } else { Binary::Sub },
                left,
                right,
            );
        }
        Ok(left)
    }

    fn product(&mut self) -> Parsed {
        let mut left = self.power()?;
        while let Some(symbol) = self.take(&["*", "/"]) {
            let right = self.power()?;
            left = self.graph.binary(
                if symbol == "*" { Binary::Mul } else { Binary::Div },
                left,
                right,
            );
        }
        Ok(left)
    }

    /// A signed power. All recursion and repetition passes through here, so the limits are checked here.
    fn power(&mut self) -> Parsed {
        if self.depth > MAX_DEPTH {
            return self
                .fail(self.position, format!("the formula is nested more than {MAX_DEPTH} deep"));
        }
        if self.expanded > MAX_EXPANDED {
            return self.fail(
                self.position,
                format!("the formula's sums expand to more than {MAX_EXPANDED} symbols"),
            );
        }
        self.depth += 1;
        let result = if let Some(sign) = self.take(&["+", "-"]) {
            let operand = self.power()?;
            self.graph.with_constant(Binary::Mul, operand, if sign == "-" { -1.0 } else { 1.0 })
        } else {
            let base = self.atom()?;
            let exponent = self.take(&["^", "**"]).map(|_| self.power()).transpose()?;
            exponent.map_or(base, |exponent| self.graph.binary(Binary::Pow, base, exponent))
        };
        self.depth -= 1;
        Ok(result)
    }

    fn atom(&mut self) -> Parsed {
        let start = self.position;
        let atom = match self.peek() {
            Token::Number(value) => {
                self.advance();
                self.graph.constant(value)
            }
            Token::Symbol("(") => {
                self.advance();
                self.argument(")")?
            }
            Token::Name(name) => {
                self.advance();
                match self.take(&["(", "["]) {
                    Some("(") => self.call(name, start)?,
                    Some(_) => self.coordinate(name, start)?,
                    None => self.name(name, start)?,
                }
            }
            _ => return self.expected("a number, a name or `(`"),
        };
        if matches!(self.peek(), Token::Number(_) | Token::Name(_) | Token::Symbol("(")) {
            return self.expected("an operator such as `*`");
        }
        Ok(atom)
    }

    /// An expression and the symbol that ends it.
    fn argument(&mut self, end: &str) -> Parsed {
        let argument = self.comparison()?;
        self.require(end)?;
        Ok(argument)
    }

    fn argument_unused_if(&mut self, unused: bool, end: &str) -> Parsed {
        let outer = self.unused;
        self.unused |= unused;
        let argument = self.argument(end);
        self.unused = outer;
        argument
    }

    fn integer(&mut self, end: &str) -> Parsed<i64> {
        let start = self.position;
        let argument = self.argument(end)?;
        match self.graph.nodes[argument].constant() {
            Some(value) if value.fract() == 0.0 => Ok(value as i64),
            Some(_) if self.unused => Ok(0),
            Some(value) => {
                self.fail(start, format!("an index must be a whole number, and this is {value}"))
            }
            None => self.fail(start, "an index may depend only on constants and other indices"),
        }
    }

    fn call(&mut self, name: &str, start: usize) -> Parsed {
        if let Some((_, op)) = UNARY.into_iter().find(|&(known, _)| known == name) {
            let argument = self.argument(")")?;
            return Ok(self.graph.add(Node::Unary(op, argument)));
        }
        match name {
            "log1p" => self.argument(")").map(|argument| self.graph.log1p(argument)),
            "expm1" => self.argument(")").map(|argument| self.graph.expm1(argument)),
            "min" | "max" => {
                let op = if name == "min" { Binary::Min } else { Binary::Max };
                let mut extreme = self.argument(",")?;
                loop {
                    let next = self.comparison()?;
                    extreme = self.graph.binary(op, extreme, next);
                    if self.take(&[","]).is_none() {
                        return self.require(")").map(|()| extreme);
                    }
                }
            }
            "if" => {
                let condition = self.argument(",")?;
                let holds = self.graph.nodes[condition].constant().map(|value| value != 0.0);
                let then = self.argument_unused_if(holds == Some(false), ",")?;
                let otherwise = self.argument_unused_if(holds == Some(true), ")")?;
                Ok(self.graph.add(Node::If(condition, then, otherwise)))
            }
            "sum" => {
                let Token::Name(index) = self.peek() else {
                    return self.expected("`rows` or an index such as `i`");
                };
                self.advance();
                self.require(",")?;
                if index == "rows" { self.row_sum(start) } else { self.index_sum(index, start) }
            }
            "ln" => self.fail(start, "unknown function `ln`; the natural logarithm is `log`"),
            _ => self.fail(
                start,
                format!("unknown function `{name}`{}", advice(name, functions().collect())),
            ),
        }
    }

    fn row_sum(&mut self, start: usize) -> Parsed {
        if self.scope.data.is_none() {
            return self.fail(start, "`sum(rows, …)` needs `data`, a CSV file with a header");
        }
        if std::mem::replace(&mut self.in_rows, true) {
            return self.fail(start, "one `sum(rows, …)` cannot be inside another");
        }
        let body = self.argument(")")?;
        self.in_rows = false;
        Ok(self.graph.add(Node::Rows(body)))
    }

    fn index_sum(&mut self, index: &'a str, start: usize) -> Parsed {
        let (first, last) = match self.scope.variables {
            _ if self.has_another_argument() => (self.integer(",")?, self.integer(",")?),
            Variables::Point(dim) => (1, dim as i64),
            _ => {
                return self.fail(
                    start,
                    format!("this sum needs its range: `sum({index}, first, last, …)`"),
                );
            }
        };
        let body = self.position;
        let mut total = self.graph.constant(0.0);
        // An empty sum's body is still read once, to check it and to get past it.
        for value in first..=last.max(first) {
            self.position = body;
            self.indices.push((index, value as f64));
            let term = self.argument_unused_if(last < first, ")")?;
            self.indices.pop();
            if first <= last {
                total = self.graph.binary(Binary::Add, total, term);
            }
        }
        Ok(total)
    }

    /// Whether a comma ends the argument that starts here.
    fn has_another_argument(&self) -> bool {
        let mut open = 0;
        for (token, _) in &self.tokens[self.position..] {
            match token {
                Token::Symbol(symbol @ ("," | ")")) if open == 0 => return *symbol == ",",
                Token::Symbol("(") => open += 1,
                Token::Symbol(")") => open -= 1,
                _ => {}
            }
        }
        false
    }

    fn coordinate(&mut self, name: &str, start: usize) -> Parsed {
        let ("x", Variables::Point(dim)) = (name, self.scope.variables) else {
            return self.fail(
                start,
                format!("`{name}` takes no index here; only the `x` of a model with `dim` does"),
            );
        };
        match self.integer("]")? {
            index if (1..=dim as i64).contains(&index) => {
                Ok(self.graph.variable(index as usize - 1))
            }
            _ if self.unused => Ok(self.graph.constant(0.0)),
            index => self.fail(
                start,
                format!("`x[{index}]` is out of range: the coordinates are 1 to {dim}"),
            ),
        }
    }

    fn name(&mut self, name: &str, start: usize) -> Parsed {
        if let Some(&(_, value)) = self.indices.iter().rfind(|&&(index, _)| index == name) {
            return Ok(self.graph.constant(value));
        }
        let columns = self.scope.data.as_ref().map_or(&[][..], |data| &data.names);
        let column = columns.iter().position(|column| column == name);
        match (self.variable(name).or_else(|| self.constant(name)), column) {
            // A column `x` takes the place of the short name for `x1`.
            (Some(_), Some(_)) if self.in_rows && name != "x" => self.fail(
                start,
                format!(
                    "`{name}` is a column of the data and a name in the model; rename the column"
                ),
            ),
            (_, Some(column)) if self.in_rows => Ok(self.graph.add(Node::Column(column))),
            (Some(id), _) => Ok(id),
            (None, Some(_)) => {
                self.fail(start, format!("the column `{name}` can be used only in `sum(rows, …)`"))
            }
            (None, None) if functions().any(|function| function == name) => self.expected("`(`"),
            (None, None) => self.fail(start, self.unknown_name(name, columns)),
        }
    }

    fn variable(&mut self, name: &str) -> Option<Id> {
        match (self.scope.variables, name) {
            (Variables::Scalar(known), _) if known == name => Some(self.graph.variable(0)),
            (Variables::Point(1), "x") => Some(self.graph.variable(0)),
            (Variables::Point(dim), "r2") => Some(*self.r2.get_or_insert_with(|| {
                (0..dim).fold(self.graph.constant(0.0), |total, axis| {
                    let coordinate = self.graph.variable(axis);
                    let square = self.graph.with_constant(Binary::Pow, coordinate, 2.0);
                    self.graph.binary(Binary::Add, total, square)
                })
            })),
            (Variables::Point(dim), _) => axis(name)
                .filter(|axis| (1..=dim).contains(axis))
                .map(|axis| self.graph.variable(axis - 1)),
            _ => None,
        }
    }

    fn constant(&mut self, name: &str) -> Option<Id> {
        let built_in =
            || CONSTANTS.into_iter().find(|&(known, _)| known == name).map(|(_, value)| value);
        self.scope
            .constants
            .get(name)
            .copied()
            .or_else(built_in)
            .map(|value| self.graph.constant(value))
    }

    fn unknown_name(&self, name: &str, columns: &[String]) -> String {
        let mut known = match self.scope.variables {
            Variables::Point(dim) if name == "x" || axis(name).is_some() => {
                return format!("unknown name `{name}`; the coordinates are `x1` to `x{dim}`");
            }
            Variables::Point(_) => vec!["x1", "r2"],
            Variables::Scalar(variable) => vec![variable],
            Variables::None => vec![],
        };
        known.extend(self.indices.iter().map(|&(index, _)| index));
        known.extend(columns.iter().chain(self.scope.constants.keys()).map(String::as_str));
        known.extend(CONSTANTS.map(|(name, _)| name));
        format!("unknown name `{name}`{}", advice(name, known))
    }
}

/// The 3 of `x3`.
fn axis(name: &str) -> Option<usize> {
    name.strip_prefix('x')?.parse().ok()
}

/// A near miss, or failing that the first of the names that would do.
fn advice(word: &str, known: Vec<&str>) -> String {
    const LISTED: usize = 16;
    let near_miss = suggestion(word, known.iter().copied());
    if !near_miss.is_empty() {
        return near_miss;
    }
    let more = if known.len() > LISTED { ", …" } else { "" };
    format!("; known here: {}{more}", known[..known.len().min(LISTED)].join(", "))
}
