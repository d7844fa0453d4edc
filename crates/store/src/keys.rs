//! The keys of boundaries, branches and lists. `records` has those of all other records. The braces keep those that are written together on one node of a
//! Redis Cluster.

use capsule::{Boundary, BranchBinding, Digest, Hasher, Hex, Label, Owner, Project};

pub(crate) const PREFIX: &str = "carryover:1:";
pub(crate) const DUE: &str = "carryover:1:{index}:tasks:due";
pub(crate) const CONTEXT_WINDOWS: &str = "carryover:1:{index}:models:windows";
pub(crate) const COUNT_OF_ERASURES: &str = "carryover:1:{index}:erasures:count";
pub(crate) const FLAGS: &str = "carryover:1:{index}:list:flags";
pub(crate) const COUNT_OF_FLAGS: &str = "carryover:1:{index}:flags:count";

/// Whose branches: everyone's, a tenant's, one principal's, or those in one of that principal's projects.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    All,
    Tenant(Label),
    Owner(Owner),
    Project(Owner, Project),
}

impl Scope {
    /// Each scope that `owner` is in.
    pub(crate) fn around(owner: &Owner) -> [Self; 3] {
        [Self::All, Self::Tenant(owner.tenant.clone()), Self::Owner(owner.clone())]
    }

    /// Whether it may hold branches of `owner`'s.
    pub fn has(&self, owner: &Owner) -> bool {
        Self::around(owner).contains(self) || matches!(self, Self::Project(own, _) if own == owner)
    }

    pub(crate) fn id(&self) -> String {
        match self {
            Self::All => "all".into(),
            Self::Tenant(tenant) => {
                Hasher::new("carryover/tenant/1").part(tenant.as_str()).finish::<16>().to_string()
            }
            Self::Owner(owner) => owner_tag(owner).to_string(),
            Self::Project(owner, project) => owner
                .hasher("carryover/project/1")
                .part(project.as_str())
                .finish::<16>()
                .to_string(),
        }
    }

    pub(crate) fn list(&self) -> String {
        format!("{PREFIX}{{index}}:list:{}", self.id())
    }

    pub(crate) fn changes(&self) -> String {
        format!("{PREFIX}{{index}}:changes:{}", self.id())
    }

    pub(crate) fn counts(&self) -> String {
        format!("{PREFIX}{{index}}:counts:{}", self.id())
    }
}

pub(crate) fn owner_tag(owner: &Owner) -> Hex<16> {
    owner.hasher("carryover/owner/1").finish()
}

pub(crate) fn of_branch(binding: BranchBinding) -> String {
    format!("{PREFIX}{{{binding}}}:")
}

pub(crate) fn of_owner(owner: &Owner) -> String {
    format!("{PREFIX}{{{}}}:", owner_tag(owner))
}

pub(crate) fn boundary(boundary: Boundary) -> String {
    format!("{}{}", of_branch(boundary.branch_binding), boundary.fingerprint)
}

pub(crate) fn branch(binding: BranchBinding) -> String {
    of_branch(binding) + "branch:log"
}

pub(crate) fn erasures(tenant: &Label) -> String {
    format!("{PREFIX}{{{}}}:tenant:erasures", Scope::Tenant(tenant.clone()).id())
}

pub(crate) fn is_of_index(key: &str) -> bool {
    key.contains("{index}")
}

/// The tag of `key`, which is a binding if the key is a branch's.
pub(crate) fn binding_in(key: &str) -> Option<BranchBinding> {
    key.split(['{', '}']).nth(1)?.parse().ok().map(BranchBinding)
}

/// The id that ends the key of a record under an owner's hash.
pub(crate) fn id_in(key: &str) -> Option<Digest> {
    key.split_once("}:")?.1.split_once(':')?.1.parse().ok().map(Digest)
}
