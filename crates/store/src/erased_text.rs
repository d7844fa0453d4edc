//! Remembers what was erased from open windows, by hashes, so that it is not stored again when the
//! agent sends it again.

use capsule::{BranchBinding, Capsule, Digest, ErasedText, Redactor, Source};
use managed::Conversation;

use crate::{
    Error, Note, Standing, Store, Write, json, keys, parse_any, summaries::CONVERSATION,
    windows::VALUE,
};

impl Store {
    /// What was erased from the branch's window that has this base.
    pub async fn erased_text(
        &self,
        binding: BranchBinding,
        base: &[Capsule],
    ) -> Result<Option<ErasedText>, Error> {
        Ok(self.erased_under(Note::id(binding)).await?.filter(|erased| erased.bears_on(base)))
    }

    pub async fn keep_erased_text_out(
        &self,
        binding: BranchBinding,
        base: &[Capsule],
        source: &mut Source,
    ) -> Result<(), Error> {
        self.erased_text(binding, base).await?.inspect(|erased| erased.remove_from(source));
        Ok(())
    }

    async fn erased_under(&self, id: Digest) -> Result<Option<ErasedText>, Error> {
        let [erased] = self.peek(&keys::erased_text(id), [VALUE]).await?;
        parse_any(erased.as_ref())
    }

    /// Takes down the note at `key`, for the window with `id`. Says whether it held anything.
    pub(crate) async fn take_down_note(
        &self,
        erasure: u32,
        key: &str,
        id: Digest,
    ) -> Result<bool, Error> {
        let [note] = self.peek(key, [VALUE]).await?;
        let Ok(Some(Note { standing: Standing::Open { base, source }, .. })) =
            parse_any(note.as_ref())
        else {
            return Ok(false);
        };
        self.take_down(erasure, id, &base, |erased| erased.add_source(source)).await
    }

    /// The same for what hooks have reported, since the session may go on through a gateway. It adds
    /// only what no note has shown.
    pub(crate) async fn take_down_hooked(
        &self,
        erasure: u32,
        binding: BranchBinding,
    ) -> Result<bool, Error> {
        let hooked = match self.hooked(binding).await {
            Ok(hooked) if !hooked.events.is_empty() => hooked,
            Ok(_) | Err(Error::Unreadable | Error::Corrupt(_)) => return Ok(false),
            Err(error) => return Err(error),
        };
        let mut source = Source::new(0, hooked.events, &Redactor::default());
        let add = |erased: &mut ErasedText| {
            erased.remove_from(&mut source);
            erased.add_source(source);
        };
        self.take_down(erasure, Note::id(binding), hooked.base.as_slice(), add).await
    }

    /// The same for a chat's conversation.
    pub(crate) async fn take_down_chat(
        &self,
        erasure: u32,
        binding: BranchBinding,
    ) -> Result<bool, Error> {
        let [kept] = self.peek(&keys::conversation(binding), [CONVERSATION]).await?;
        let Ok(Some(Some(chat))) = parse_any::<Option<Conversation>>(kept.as_ref()) else {
            return Ok(false);
        };
        self.take_down(erasure, Note::id(binding), &chat.base, |erased| chat.add_to(erased)).await
    }

    async fn take_down(
        &self,
        erasure: u32,
        id: Digest,
        base: &[Capsule],
        add: impl FnOnce(&mut ErasedText),
    ) -> Result<bool, Error> {
        let mut erased = ErasedText::new(erasure, id, self.erased_under(id).await?, base);
        add(&mut erased);
        if erased.is_empty() {
            return Ok(false);
        }
        self.write(&[Write::new(keys::erased_text(id), [(VALUE, json(&erased))]).lasting()]).await
    }
}
