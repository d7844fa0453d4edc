//! The open window of a branch that hooks report on, and the signs that a gateway sees it too.

use capsule::{Boundary, BranchBinding, Capsule, Event, Hasher, Hex, Owner, Version};
use contracts::Serial;
use serde::{Deserialize, Serialize};

use crate::{
    Branch, Error, Kept, Note, OWNER, Standing, Store, Write, json, keys, parse, parse_any,
    windows::VALUE,
};

const WINDOW: &str = "window";
const PRINT: &str = "print";

/// It stands in for the compaction request, which a hook never sees.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hooked {
    schema_version: Version<1>,
    /// The first happening that it has not taken.
    pub next: Option<Serial>,
    /// The capsule of the window's block, whoever gave the model that.
    pub base: Option<Capsule>,
    /// Redacted.
    pub events: Vec<Event>,
    /// The window's block is the hook's to deliver.
    pub delivers: bool,
    /// A gateway has carried a compaction since the session was last started.
    pub has_gateway: bool,
    /// Those of the last few blocks, any of which a summariser may echo.
    pub known: Vec<Boundary>,
    /// As it was when the window opened, or when the session was last started.
    pub trace: Trace,
    #[serde(skip)]
    print: Option<String>,
}

/// What a gateway leaves of a branch whose requests go through it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub compactions: u32,
    /// The hash of its note, if that is of an open window.
    note: Option<Hex<16>>,
}

impl Trace {
    /// A note is closed beside the summary's release, so a closing may be of the window before.
    pub fn shows_gateway_since(self, earlier: Self) -> bool {
        self.compactions > earlier.compactions || (self.note.is_some() && self.note != earlier.note)
    }
}

impl Store {
    pub async fn hooked(&self, binding: BranchBinding) -> Result<Hooked, Error> {
        let [window, print] = self.peek(&keys::hooked(binding), [WINDOW, PRINT]).await?;
        let hooked = Hooked { print, ..parse_any(window.as_ref())?.unwrap_or_default() };
        if let Some(base) = &hooked.base {
            base.clone().verify(base.boundary())?;
        }
        Ok(hooked)
    }

    /// If it is still as it was read.
    pub async fn keep_hooked(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        hooked: &Hooked,
    ) -> Result<bool, Error> {
        let window = json(hooked);
        let print = Hasher::new("carryover/hooked/1").part(&window).finish::<16>().to_string();
        let fields = [(OWNER, json(owner)), (WINDOW, window), (PRINT, print)];
        let write = Write::new(keys::hooked(binding), fields);
        self.write(&[write.only_if(PRINT, hooked.print.as_deref())]).await
    }

    pub async fn trace(&self, branch: &Branch) -> Result<Trace, Error> {
        let key = keys::kept(&branch.owner, Note::KIND, Note::id(branch.binding));
        let [note] = self.peek(&key, [VALUE]).await?;
        let is_open = |note: &String| {
            parse::<Note>(note).is_ok_and(|note| matches!(note.standing, Standing::Open { .. }))
        };
        let note =
            note.filter(is_open).map(|it| Hasher::new("carryover/trace/1").part(it).finish());
        Ok(Trace { compactions: branch.log.compactions, note })
    }

    /// The capsule of the block that a hook gave the branch's window, if no gateway has seen the
    /// branch since.
    pub async fn delivered_by_hook(
        &self,
        owner: &Owner,
        binding: BranchBinding,
    ) -> Result<Option<Capsule>, Error> {
        let Hooked { delivers: true, base, trace, .. } = self.hooked(binding).await? else {
            return Ok(None);
        };
        let now = self.trace(&self.branch(owner, binding).await?).await?;
        Ok(base.filter(|_| !now.shows_gateway_since(trace)))
    }
}
