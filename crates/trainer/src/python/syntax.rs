//! Small questions about one expression or statement.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{Expr, ExprCall, Number, Operator, Stmt};
use stoker_model::{Shape, is_among};

pub fn text(expr: &Expr) -> Option<&str> {
    expr.as_string_literal_expr().map(|own| own.value.to_str())
}

pub fn integer(expr: &Expr) -> Option<u64> {
    expr.as_number_literal_expr()?.value.as_int()?.as_u64()
}

pub fn truth(expr: &Expr) -> Option<bool> {
    expr.as_boolean_literal_expr().map(|own| own.value)
}

/// The items of a list or a tuple.
pub fn items(expr: &Expr) -> Option<&[Expr]> {
    match expr {
        Expr::List(list) => Some(&list.elts),
        Expr::Tuple(tuple) => Some(&tuple.elts),
        _ => None,
    }
}

pub fn keyword<'a>(call: &'a ExprCall, name: &str) -> Option<&'a Expr> {
    call.arguments.find_keyword(name).map(|own| &own.value)
}

/// The `c` of `c`, of `a.b.c` and of `a["c"]`.
pub fn last_name(expr: &Expr) -> &str {
    match expr {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        Expr::Subscript(item) => text(&item.slice).unwrap_or_default(),
        _ => "",
    }
}

/// The names in `a.b["c"]`. What stands before a call, as in `a().b`, is left out.
pub fn path(expr: &Expr) -> Vec<&str> {
    let mut path = match expr {
        Expr::Attribute(attribute) => path(&attribute.value),
        Expr::Subscript(item) => path(&item.value),
        _ => Vec::new(),
    };
    path.extend(Some(last_name(expr)).filter(|name| !name.is_empty()));
    path
}

/// The shape of a value that is written out, or is only arithmetic on such values.
pub fn literal(expr: &Expr) -> Option<Shape> {
    let number = |expr| literal(expr).filter(|own| matches!(own, Shape::Integer | Shape::Float));
    let all = |items: &[Expr]| !items.is_empty() && items.iter().all(|own| literal(own).is_some());
    match expr {
        Expr::NumberLiteral(own) if matches!(own.value, Number::Int(_)) => Some(Shape::Integer),
        Expr::NumberLiteral(_) => Some(Shape::Float),
        Expr::StringLiteral(_) => Some(Shape::Text),
        Expr::BooleanLiteral(_) => Some(Shape::Truth),
        Expr::NoneLiteral(_) => Some(Shape::Null),
        Expr::UnaryOp(own) => number(&own.operand),
        Expr::BinOp(own) => {
            let shapes = [number(&own.left)?, number(&own.right)?];
            let is_fraction =
                own.op == Operator::Div || own.op == Operator::Pow && own.right.is_unary_op_expr();
            Some(if is_fraction || shapes.contains(&Shape::Float) {
                Shape::Float
            } else {
                Shape::Integer
            })
        }
        Expr::List(list) if all(&list.elts) => Some(Shape::List),
        Expr::Tuple(tuple) if all(&tuple.elts) => Some(Shape::Tuple),
        Expr::Call(call) => match (last_name(&call.func), &call.arguments.args[..]) {
            ("int", [only]) => literal(only).and(Some(Shape::Integer)),
            ("float", [only]) => literal(only).and(Some(Shape::Float)),
            // A variable with a default is a constant for whoever does not set it.
            ("getenv", [_, default]) => literal(default),
            ("get", [_, default]) if path(&call.func).contains(&"environ") => literal(default),
            _ => None,
        },
        _ => None,
    }
}

/// The default inside `field(default=1)` and its like, or else the expression itself.
pub fn unwrapped(expr: &Expr) -> &Expr {
    let Expr::Call(call) = expr else { return expr };
    if !is_among(last_name(&call.func), "field Field ib attrib Option HfArg") {
        return expr;
    }
    let made = || Some(&*keyword(call, "default_factory")?.as_lambda_expr()?.body);
    call.arguments.find_argument_value("default", 0).or_else(made).unwrap_or(expr)
}

/// The name and the default of `config.get("lr", 0.1)` and of `getattr(args, "lr", 0.1)`.
pub fn lookup(call: &ExprCall) -> Option<(&str, Option<&Expr>)> {
    let arguments = match last_name(&call.func) {
        "get" | "pop" | "setdefault" if !path(&call.func).contains(&"environ") => {
            &call.arguments.args[..]
        }
        "getint" | "getfloat" => call.arguments.args.get(1..)?,
        "getattr" => call.arguments.args.get(1..)?,
        _ => return None,
    };
    Some((text(arguments.first()?)?, arguments.get(1)))
}

/// Whether a test is `__name__ == "__main__"`.
pub fn is_main_guard(test: &Expr) -> bool {
    test.as_compare_expr().is_some_and(|own| own.ops[0].is_eq())
        && any_over_expr(test, |own| text(own) == Some("__main__"))
}

/// Whether another statement may follow it on its line, after a semicolon.
pub fn is_simple(statement: &Stmt) -> bool {
    !ruff_python_ast::helpers::is_compound_statement(statement)
}
