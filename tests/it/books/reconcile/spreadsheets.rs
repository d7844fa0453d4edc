//! Reports that have been through a spreadsheet.

use chrono::NaiveDate;
use contracts::Amount;
use rig::Kind;

use super::{ANTHROPIC, FORMATS, OPENAI, books, formats::*, month, planted};

type Cell = fn(&str) -> Option<String>;

fn saved(text: &str, separator: u8, changes: &[Cell]) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    for row in csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).records() {
        let change = |cell: &str| {
            changes.iter().fold(cell.to_owned(), |cell, change| change(&cell).unwrap_or(cell))
        };
        writer.write_record(row.unwrap().iter().map(change)).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn dated(cell: &str, format: &str) -> Option<String> {
    Some(NaiveDate::parse_and_remainder(cell, "%F").ok()?.0.format(format).to_string())
}

fn number(cell: &str) -> Option<Amount> {
    cell.parse().ok()
}

fn grouped(cell: &str) -> Option<String> {
    let digits: Vec<_> = number(cell)?.whole(0)?.to_string().into_bytes();
    Some(digits.rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(","))
}

fn in_german(cell: &str) -> Option<String> {
    number(&cell.replace(',', ""))
        .map(|_| cell.replace(',', "_").replace('.', ",").replace('_', "."))
}

fn scientific_time(cell: &str) -> Option<String> {
    (cell.len() == 10 && cell.starts_with("176")).then(|| "1.76E+09".into())
}

#[tokio::test]
async fn a_file_that_was_saved_again_gives_the_same_result() {
    let office = books(Kind::Embedded).await;
    for (name, models, write, _) in FORMATS.into_iter().filter(|(name, ..)| name.ends_with("csv")) {
        let files = write(&planted(models));
        let (command, text) = (office.reconciling(&files), &files[0]);
        let (expected, header) = (office.gaps(&command), text.lines().next().unwrap());
        let blanks = ",".repeat(header.matches(',').count());
        let utf16 = format!("\u{feff}{}", saved(text, b'\t', &[]))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let variants: [Vec<u8>; 7] = [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            utf16,
            format!(
                "sep=;\n{}",
                saved(text, b';', &[|cell| dated(cell, "%d.%m.%Y"), grouped, in_german])
            )
            .into(),
            saved(text, b',', &[scientific_time, |cell| dated(cell, "%-m/%-d/%y 0:00"), grouped])
                .into(),
            saved(
                text,
                b',',
                &[
                    scientific_time,
                    |cell| dated(cell, "%d/%m/%Y"),
                    |cell| Some(format!(" {} ", cell.to_uppercase())),
                ],
            )
            .into(),
            saved(
                text,
                b'|',
                &[|cell| dated(cell, "%d-%b-%y"), |cell| Some(number(cell)?.to_string())],
            )
            .into(),
            format!(
                "November{blanks}\n\n{text}{blanks}\n{header}\nTotal,{}9\nChecked by finance\n",
                &blanks[1..]
            )
            .into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            office.file("file0", variant);
            assert_eq!(office.gaps(&command), expected, "{name}, variant {index}");
        }
    }
}

#[tokio::test]
async fn what_a_spreadsheet_lost_is_named() {
    let office = books(Kind::Embedded).await;
    let early: Vec<_> = month(ANTHROPIC).into_iter().filter(|row| row.day < 13).collect();
    let usage = &anthropic_usage_csv(&early)[0];
    let command = office.reconciling(&[saved(usage, b',', &[|cell| dated(cell, "%d/%m/%Y")])]);
    office.refuses(
        &command,
        "line 2: usage_date_utc: \"01/11/2025\" could be day first or month first",
    );
    office.ok(&format!("{command} --date-order dmy"));
    office.refuses(
        &office.reconciling(&[usage.replace("1201013", "1.2E+06")]),
        "\"1.2E+06\" was rounded by a spreadsheet",
    );
    office.refuses(
        &office.reconciling(&[usage.replace("1201013", "1,201,013")]),
        "line 2 has more cells than the header",
    );
    office.refuses(
        &office.reconciling(&[usage.replacen("2025-11-03", "", 1)]),
        "line 4: it has no date",
    );

    for missing in ["NaN", "n/a", "null"] {
        let spoiled = office.reconciling(&[usage.replace("1201013", missing)]);
        office.refuses(&spoiled, &format!("\"{missing}\" is no figure"));
    }
    office.file("file0", ",".repeat(60 << 20));
    office.refuses("reconcile file0", "line 1 is longer than 256 KiB");
    for error in ["########", "#N/A", "#REF!"] {
        let spoiled = office.reconciling(&[usage.replacen("2025-11-03", error, 1)]);
        office.refuses(&spoiled, &format!("line 4: usage_date_utc: \"{error}\""));
    }
    for (end, line) in [("\r\n", 4), ("\n\n", 7)] {
        let spoiled = usage.replacen("2025-11-03", "soon", 1).lines().collect::<Vec<_>>().join(end);
        office.refuses(&office.reconciling(&[spoiled]), &format!("line {line}: usage_date_utc"));
    }
    let with_sum = |text| format!("usage_date_utc,model,workspace,cost_usd\n{text}");
    let [row, sum] = ["2025-11-20,m,proj_ours,1.00\n", ",,,1.00\n"];
    assert_eq!(office.gaps(&office.reconciling(&[with_sum([row, sum, "# A note, here"].concat())])).1["data"].as_array().unwrap().len(), 1);
    office.refuses(
        &office.reconciling(&[with_sum([row, sum, row].concat())]),
        "line 3: it has no date",
    );
    office.file("file0", "usage_date_utc,cost_usd\n2025-11-20,1.00\n,2.00\n");
    office.refuses("reconcile file0", "line 3: it has no date");

    let to_cents: Cell = |cell| Some(number(cell)?.round(2).to_string());
    let said = office.run(&office.reconciling(&[saved(
        &openai_cost_csv(&month(OPENAI))[0],
        b',',
        &[to_cents],
    )]));
    assert!(said.code == 3, "{}", said.out);
    assert!(said.out.contains("2 places, as if a spreadsheet had rounded them"), "{}", said.out);
}
