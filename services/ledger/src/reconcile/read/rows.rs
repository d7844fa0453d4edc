//! Turns the rows of a sheet into figures, and leaves out those of other keys and projects.

use chrono::{Days, NaiveDateTime, NaiveTime};
use contracts::{Amount, TokenType};
use csv::StringRecord;

use super::{
    Class, Figure, Layout, Measure, Part, ReadOptions, Slot,
    map::{COUNTS, Field},
    sheet::Sheet,
};
use crate::{
    sheets::{
        DateOrder, DecimalMark, dates,
        numbers::{self, Unit},
        plain,
    },
    table::printable,
};

/// With a billionth of the amount, it covers a float's noise and the ten digits that a spreadsheet keeps.
const NOISE: Amount = Amount::new(1, 6);
/// Anthropic leaves the default workspace blank.
const DEFAULT_PROJECT: &str = "default";

struct Reader<'a> {
    sheet: &'a Sheet<'a>,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
    /// Each field that narrows this sheet, with the values that it may have.
    filters: Vec<(Field, &'a [String])>,
    part: Part,
}

pub(super) fn read(sheet: &Sheet<'_>, reading: &ReadOptions) -> Result<Part, String> {
    let all = |field| sheet.rows.iter().filter_map(move |(_, row)| sheet.cell(row, field));
    let is_by = |field| all(field).next().is_some();
    let counts = COUNTS.map(|(field, _)| field).into_iter().chain([Field::Tokens]);
    let numbers = counts.clone().flat_map(all).map(|cell| (cell, Unit::Tokens));
    let numbers = numbers.chain(all(Field::Cost).map(|cell| (cell, Unit::Dollars)));
    // Where the comma is the decimal mark, spreadsheets separate cells by something else.
    let usual_mark = matches!(sheet.separator, None | Some(b',')).then_some(DecimalMark::Point);
    let measures = [
        (Measure::Tokens, counts.clone().any(|field| sheet.has(field))),
        (Measure::Cost, sheet.has(Field::Cost)),
    ];
    let (filters, not_by) = filters(reading, is_by);
    let not_by = not_by.filter(|_| numbers.clone().next().is_some());
    // One of Anthropic's pages may hold only the default workspace, or only calls with no key.
    if let Some(why) = &not_by
        && (sheet.separator.is_some() || sheet.map.provider() != "anthropic")
    {
        return Err(why.clone());
    }
    let mut reader = Reader {
        sheet,
        date_order: reading.date_order.or_else(|| dates::order(all(Field::Day))),
        decimal_mark: reading
            .decimal_mark
            .or_else(|| numbers::mark(numbers.clone()))
            .or(usual_mark),
        filters,
        part: Part {
            not_by,
            provider: sheet.map.provider().into(),
            measures: measures
                .into_iter()
                .filter(|(_, has)| *has)
                .map(|(measure, _)| measure)
                .collect(),
            apart: COUNTS
                .into_iter()
                .filter(|(field, _)| sheet.has(*field))
                .map(|(_, kind)| kind)
                .collect(),
            layout: Layout {
                is_page: sheet.separator.is_none(),
                by_model: is_by(Field::Model) || is_by(Field::LineItem),
                by_key: is_by(Field::Key),
                by_project: is_by(Field::Project),
                within_days: false,
            },
            places: sheet.separator.filter(|_| sheet.map.rounded_to_places.is_none()).map(|_| 2),
            least_cost: sheet.map.rounded_to_places.map_or(Amount::ZERO, half_of_place),
            ..Part::default()
        },
    };
    for (number, row) in &sheet.rows {
        reader.row(row).map_err(|why| format!("{}: {why}", sheet.place(*number)))?;
    }
    Ok(reader.finish())
}

/// With what to say if the sheet cannot be narrowed as asked, and would bring in others' spending.
fn filters(
    reading: &ReadOptions,
    is_by: impl Fn(Field) -> bool,
) -> (Vec<(Field, &[String])>, Option<String>) {
    let wants_default =
        reading.projects.iter().any(|name| name.eq_ignore_ascii_case(DEFAULT_PROJECT));
    let asked = [(Field::Key, &reading.keys[..]), (Field::Project, &reading.projects)];
    let asked: Vec<_> = asked.into_iter().filter(|(_, values)| !values.is_empty()).collect();
    let mut usable = asked.clone();
    usable.retain(|(field, _)| is_by(*field) || *field == Field::Project && wants_default);
    match asked.first() {
        Some((field, _)) if usable.is_empty() => {
            let (name, other) =
                if *field == Field::Key { ("key", "project") } else { ("project", "key") };
            let why = format!(
                "it is not broken down by {name}; export it grouped by that, or give --{other} too, \
                 or give neither if it holds only the extractor's calls"
            );
            (asked, Some(why))
        }
        _ => (usable, None),
    }
}

fn fault((column, cell): (&str, &str), why: &str) -> String {
    format!("{column}: \"{}\" {why}", printable(cell))
}

impl Reader<'_> {
    fn row(&mut self, row: &StringRecord) -> Result<(), String> {
        let sheet = self.sheet;
        let start = self.start(row)?;
        self.part.covers(start);
        let (model, class) = self.item(row);
        let figures = self.figures(row, class)?;
        // A day with no calls may lack everything, and a row that is left out may lack anything.
        let has_calls =
            model.is_some() || !figures.is_empty() || sheet.cell(row, Field::Currency).is_some();
        let counts = has_calls && self.is_wanted(row);
        if let Some(cell) = sheet.missing(row).filter(|_| counts) {
            return Err(fault(cell, "is no figure; write 0 if that is meant, or export it again"));
        }
        if figures.is_empty() && model.is_some() {
            return Err("it has a model and no figure; the file may be cut short".into());
        }
        if !self.is_wanted(row) {
            let owners = self.filters.iter().flat_map(|(field, _)| sheet.cells(row, *field));
            self.part.others.extend(owners.map(|(_, owner)| owner.to_owned()));
            return Ok(());
        }
        if let Some(currency) =
            sheet.cells(row, Field::Currency).find(|(_, code)| !code.eq_ignore_ascii_case("usd"))
        {
            return Err(fault(currency, "is not USD, which the ledger is kept in"));
        }
        let [key, project] =
            [Field::Key, Field::Project].map(|field| sheet.cell(row, field).map(str::to_lowercase));
        for (measure, class, value) in figures {
            if let Class::Token(token_type) = class {
                self.part.apart.insert(token_type);
            }
            let (model, key, project) = (model.clone(), key.clone(), project.clone());
            let figure = self.figure(measure, value);
            *self
                .part
                .figures
                .entry(Slot { measure, start, model, class, key, project })
                .or_default() += figure;
        }
        Ok(())
    }

    /// A column that a spreadsheet has spoiled is passed over if another says the same.
    fn time(&self, row: &StringRecord, field: Field) -> Option<Result<NaiveDateTime, String>> {
        let read = |cell: (&str, &str)| {
            dates::read(cell.1, self.date_order).map_err(|why| fault(cell, why))
        };
        let mut times = self.sheet.cells(row, field).map(read);
        let first = times.next()?;
        Some(first.or_else(|why| times.next().unwrap_or(Err(why))))
    }

    fn start(&mut self, row: &StringRecord) -> Result<NaiveDateTime, String> {
        let undated = "it has no date; fill in merged cells, and remove sums that have no label";
        let start = self.time(row, Field::Day).ok_or(undated)??;
        let midnight = (start.date() + Days::new(1)).and_time(NaiveTime::MIN);
        match self.time(row, Field::End) {
            Some(Ok(end)) if end > midnight => {
                return Err(format!(
                    "it runs from {start} to {end}; export it by days in UTC, or by hours"
                ));
            }
            Some(Ok(end)) => {
                self.part.layout.within_days |= end - start <= chrono::TimeDelta::hours(1)
            }
            _ => self.part.layout.within_days |= start.time() != NaiveTime::MIN,
        }
        Ok(start)
    }

    /// What the row is for. A fee's name stands in the model's place.
    fn item(&self, row: &StringRecord) -> (Option<String>, Class) {
        let cell = |field| self.sheet.cell(row, field);
        let class = |name| self.sheet.map.token_type(name).map_or(Class::Other, Class::Token);
        let fee = cell(Field::CostType).filter(|kind| !plain(kind).starts_with("token"));
        let (model, class) = match (fee, cell(Field::LineItem)) {
            (Some(fee), _) => (Some(fee), Class::Other),
            (_, Some(item)) => match item.split_once(',') {
                Some((model, kind)) if class(kind) != Class::Other => {
                    (model.rsplit('|').next(), class(kind))
                }
                _ => (Some(item), Class::Other),
            },
            _ => {
                let kind = cell(Field::TokenType).filter(|kind| plain(kind) != "total");
                (cell(Field::Model), kind.map_or(Class::All, class))
            }
        };
        (model.map(|model| model.trim().to_lowercase()), class)
    }

    fn figures(
        &self,
        row: &StringRecord,
        class: Class,
    ) -> Result<Vec<(Measure, Class, Amount)>, String> {
        let number = |field, unit| {
            let read = |cell: (&str, &str)| {
                numbers::read(cell.1, unit, self.decimal_mark).map_err(|why| fault(cell, why))
            };
            self.sheet.cells(row, field).next().map(read).transpose()
        };
        let mut figures = Vec::new();
        for (field, token_type) in COUNTS {
            figures.extend(
                number(field, Unit::Tokens)?
                    .map(|count| (Measure::Tokens, Class::Token(token_type), count)),
            );
        }
        if let [(_, Class::Token(TokenType::Input), input), rest @ ..] = &mut figures[..]
            && self.sheet.map.input_includes_cache
        {
            let cached =
                rest.iter().filter(|(_, class, _)| *class != Class::Token(TokenType::Output));
            *input = *input - cached.map(|(.., count)| *count).sum();
            if *input < Amount::ZERO {
                return Err(
                    "it has more cached tokens than input tokens, which include them".into()
                );
            }
        }
        figures.extend(
            number(Field::Tokens, Unit::Tokens)?.map(|count| (Measure::Tokens, class, count)),
        );
        let unit = if self.sheet.map.in_cents { Unit::Cents } else { Unit::Dollars };
        figures.extend(number(Field::Cost, unit)?.map(|cost| (Measure::Cost, class, cost)));
        Ok(figures)
    }

    fn is_wanted(&self, row: &StringRecord) -> bool {
        self.filters.iter().all(|(field, wanted)| {
            let is_it =
                |found: &str| wanted.iter().any(|name| name.trim().eq_ignore_ascii_case(found));
            match self.sheet.cell(row, *field) {
                Some(_) => self.sheet.cells(row, *field).any(|(_, found)| is_it(found)),
                None => *field == Field::Project && is_it(DEFAULT_PROJECT),
            }
        })
    }

    fn figure(&mut self, measure: Measure, value: Amount) -> Figure {
        if measure == Measure::Tokens {
            return Figure { value, slack: Amount::ZERO, rows: 1 };
        }
        let holds_it = |places: &u32| value.round(*places) == value;
        self.part.places = self.part.places.and_then(|so_far| (so_far..6).find(holds_it));
        let noise = NOISE + value.abs().times_millionths(1000).times_millionths(1);
        Figure { value, slack: noise.max(self.part.least_cost), rows: 1 }
    }

    fn finish(mut self) -> Part {
        // These reports name a type in a row, so a type that is absent was not billed.
        if self.sheet.has(Field::LineItem) {
            self.part.apart.insert(TokenType::CacheRead);
        } else if self.sheet.has(Field::TokenType) && self.part.provider == "anthropic" {
            self.part.apart.extend(TokenType::PROMPT);
        }
        self.part
    }
}

pub(in crate::reconcile) fn half_of_place(places: u32) -> Amount {
    Amount::new(5, places + 1)
}
