//! What sets nodes apart beyond their size, and which of them an ask will take.

/// How many GPU models a cluster can tell apart.
pub const MAX_MODELS: u8 = 32;

/// A node's label and GPU model. The caller numbers both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Traits {
    /// Its partition, or 0 for none.
    pub label: u16,
    /// Whether asks with no label may use it too: YARN's non-exclusive label.
    pub lent: bool,
    /// The model of its GPUs, below [`MAX_MODELS`].
    pub model: u8,
}

/// The nodes that an ask will take. The default takes those with no label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector {
    /// The label that they must have, or 0 for none.
    pub label: u16,
    /// A bit for each GPU model that will do, or 0 for any.
    pub models: u32,
}

impl Selector {
    /// Takes every node. No node can have this label.
    pub const ANY: Self = Self { label: u16::MAX, models: 0 };

    /// Whether it takes a node.
    #[inline(always)]
    pub fn accepts(self, node: &Traits) -> bool {
        let label = self.label == node.label
            || self.label == 0 && node.lent
            || self.label == Self::ANY.label;
        label && (self.models == 0 || self.models >> (node.model % MAX_MODELS) & 1 != 0)
    }
}
