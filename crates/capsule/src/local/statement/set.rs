//! A small set of terms.

/// Sorted, with a bit for each term so that most pairs of sets are told apart at a glance.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Set {
    bits: u64,
    terms: Vec<u64>,
}

impl FromIterator<u64> for Set {
    fn from_iter<I: IntoIterator<Item = u64>>(terms: I) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_unstable();
        terms.dedup();
        Self { bits: terms.iter().fold(0, |bits, term| bits | 1 << (term % 64)), terms }
    }
}

impl Set {
    /// Two sets that share a term share a bit.
    pub fn bits(&self) -> u64 {
        self.bits
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn has(&self, term: u64) -> bool {
        self.bits & 1 << (term % 64) != 0 && self.terms.binary_search(&term).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> + Clone {
        self.terms.iter().copied()
    }

    /// The terms that `other` lacks.
    pub fn beyond(&self, other: &Self) -> impl Iterator<Item = u64> + Clone {
        self.iter().filter(|term| !other.has(*term))
    }

    /// Whether `other` lacks more than `count` of these terms.
    pub fn exceeds(&self, other: &Self, count: usize) -> bool {
        (self.bits & !other.bits).count_ones() as usize > count
            || self.beyond(other).nth(count).is_some()
    }

    pub fn shared(&self, other: &Self) -> usize {
        match self.bits & other.bits {
            0 => 0,
            _ => self.iter().filter(|term| other.has(*term)).count(),
        }
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.bits & !other.bits == 0 && self.beyond(other).next().is_none()
    }
}
