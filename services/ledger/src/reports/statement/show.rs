//! Statements as text and as CSV.

use contracts::Amount;
use serde_json::{Value, json};

use super::{Statement, StatementAdjustment, Statements};
use crate::table::{Column, Document, Table};

impl StatementAdjustment {
    fn row(&self) -> Value {
        let mut row = json!(self);
        row["line"] = if self.amount < Amount::ZERO { "credit" } else { "debit" }.into();
        row
    }
}

impl Document for Statements {
    /// The other lines of a tenant add up to its `total`.
    fn csv(&self) -> String {
        let texts = "tenant month line late_for principal model charges";
        let numbers = "markup_percent charged_legs free_legs unknown_legs input_tokens cache_read_tokens \
                       cache_write_tokens cache_write_1h_tokens output_tokens estimated_amount amount";
        let mut lines = self.data.iter().flat_map(|statement| &statement.lines);
        let has_markup = lines.any(|line| line.item.markup_percent.is_some());
        let numbers =
            if has_markup { numbers } else { numbers.trim_start_matches("markup_percent") };
        let mut columns = Column::list(texts, numbers);
        columns.push(Column::Text("note"));
        let mut table = Table::new(columns, [(); 0]);
        for statement in &self.data {
            let usage = statement.lines.iter().map(|line| {
                let mut row = json!(line);
                row["line"] = "usage".into();
                row
            });
            let ends = [
                json!({ "line": "rounding", "amount": statement.rounding }),
                json!({ "line": "total", "amount": statement.total }),
            ];
            let adjustments = statement.adjustments.iter().map(StatementAdjustment::row);
            for mut row in usage.chain(adjustments).chain(ends) {
                (row["tenant"], row["month"]) = (json!(statement.tenant), json!(self.month));
                table.push(&row);
            }
        }
        table.csv()
    }

    fn text(&self) -> String {
        if self.data.is_empty() {
            return format!("Nothing is booked in {}.\n", self.month);
        }
        self.data.iter().map(Statement::text).collect::<Vec<_>>().join("\n")
    }
}

impl Statement {
    fn text(&self) -> String {
        let Self { issuer, tenant, month, subtotal, rounding, total, .. } = self;
        let state = if self.closed { "final" } else { "provisional: the month is not closed" };
        let numbers = "markup_percent charged_legs free_legs unknown_legs estimated_amount amount";
        let table =
            Table::new(Column::list("principal model late_for charges", numbers), &self.lines);
        let adjustments = self.adjustments.iter().map(StatementAdjustment::row);
        let adjustments = Table::new(Column::list("line day late_for note", "amount"), adjustments);
        let tables = [(table, self.lines.len()), (adjustments, self.adjustments.len())];
        let tables = tables.into_iter().filter(|(_, rows)| *rows > 0);
        let lines =
            tables.map(|(table, _)| table.without_zeros(&["charged_legs", "amount"]).text());
        let lines = lines
            .reduce(|usage, more| usage + "\n" + &more)
            .unwrap_or("Nothing is booked.\n".into());
        let late = match self.lines.iter().any(|line| line.item.late_for.is_some()) {
            true => {
                "A line with late_for adds to that closed month, or corrects what was charged for it.\n"
            }
            false => "",
        };
        format!(
            "Statement from {issuer} to {tenant} for {month} ({state})\n\n{lines}{late}\n\
             Subtotal  {subtotal}\nRounding  {rounding}\nTotal     {total} USD\n"
        )
    }
}
