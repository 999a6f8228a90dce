//! The histograms of a tree's open nodes, each summed from its rows or found by subtraction.

use super::binning::BinnedTable;
use super::bit_planes::BitPlaneHistogram;
use super::splitting::BinWindow;
use crate::Result;
use crate::grow::context::TreeContext;
use crate::grow::frontier::OpenNode;
use crate::objective::{ChannelSums, FixedPair, TreeChannels};
use crate::runtime::memory::{GuardedVec, Room};
use crate::split::Moments;

/// One node's fixed-point sums.
#[derive(Default)]
pub struct Histogram {
    /// By unpacked feature, bin and channel.
    pub sums: Vec<FixedPair>,
    pub planes: BitPlaneHistogram,
    pub totals: ChannelSums,
    /// Only kept if levels are ordered.
    pub moments: Moments,
    /// Where the cut that the node's last search found is to be refined, if it needs to be.
    pub window: Option<BinWindow>,
}

/// What it takes to sum a node.
pub struct Summands<'a> {
    pub context: &'a TreeContext<'a>,
    pub bins: &'a BinnedTable,
    pub channels: &'a TreeChannels,
    /// The tree's whole list.
    pub rows: &'a [i32],
}

#[derive(Default)]
pub struct Histograms {
    /// By node id, from a node's first search until it is divided.
    of_node: Vec<Option<Histogram>>,
    /// That of the last node divided, with its children. They are summed only if one is searched.
    last_parent: Option<(Histogram, [OpenNode; 2])>,
    /// Buffers to reuse.
    spare: Vec<Histogram>,
    /// Each thread's share of a node's sums.
    partial: Vec<Vec<FixedPair>>,
}

impl Histograms {
    /// Starts a tree by summing its root.
    pub fn start(&mut self, summands: &Summands, root: &OpenNode, threads: usize) -> Result<()> {
        self.spare.guarded_extend(self.of_node.drain(..).flatten());
        self.spare.guarded_extend(self.last_parent.take().map(|(parent, _)| parent));
        self.partial.resize(threads, Vec::new());
        let histogram = self.sum(summands, root)?;
        self.of_node.push(Some(histogram));
        Ok(())
    }

    /// Gives the children of the last node divided their histograms, if they have none yet.
    #[inline(always)]
    pub fn update(&mut self, summands: &Summands) -> Result<()> {
        if let Some((mut parent, mut children)) = self.last_parent.take() {
            let n_nodes = children[1].id as usize + 1;
            self.of_node.room_for(n_nodes - self.of_node.len()).resize_with(n_nodes, || None);
            children.sort_by_key(|child| child.len);
            let smaller = self.sum(summands, &children[0])?;
            parent.subtract(&smaller);
            self.of_node[children[0].id as usize] = Some(smaller);
            self.of_node[children[1].id as usize] = Some(parent);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn of(&mut self, node: &OpenNode) -> &mut Histogram {
        self.of_node[node.id as usize].as_mut().expect("a node is summed before its search")
    }

    /// Keeps a node's histogram for its children.
    pub fn divide(&mut self, node: &OpenNode, children: [OpenNode; 2]) {
        let parent = self.of_node[node.id as usize].take().expect("the node was searched");
        self.spare
            .guarded_extend(self.last_parent.replace((parent, children)).map(|(unused, _)| unused));
    }

    fn sum(&mut self, summands: &Summands, node: &OpenNode) -> Result<Histogram> {
        let &Summands { context, bins, channels, rows } = summands;
        let plan = context.plan;
        let (rows, packed, n_channels) = (node.rows(rows), &plan.table.packed, channels.n_channels);
        let mut histogram = self.spare.pop().unwrap_or_default();
        bins.sum(plan.table, rows, &channels.terms, n_channels, &mut self.partial, plan.job)?;
        std::mem::swap(&mut histogram.sums, &mut self.partial[0]);
        histogram.totals = if packed.n_blocks() > 0 {
            histogram.planes.sum(packed, rows, channels, self.partial.len(), plan.job)?
        } else {
            total(bins.of(0, &histogram.sums, n_channels), n_channels)
        };
        if plan.orders_levels_by_node {
            histogram.moments = Moments::of(context.target, &context.bag.weights, rows);
        }
        Ok(histogram)
    }
}

impl Histogram {
    /// Turns a parent's sums into those of the child's sibling.
    #[inline(always)]
    fn subtract(&mut self, child: &Self) {
        self.sums.iter_mut().zip(&child.sums).for_each(|(sum, part)| *sum -= part);
        self.planes.subtract(&child.planes);
        self.moments.subtract(&child.moments);
        self.totals = [self.totals[0] - child.totals[0], self.totals[1] - child.totals[1]];
    }
}

/// The sum over some bins, whose channels lie side by side.
#[inline(always)]
pub fn total(bins: &[FixedPair], n_channels: usize) -> ChannelSums {
    if n_channels == 1 {
        return [bins.iter().sum(), 0];
    }
    bins.as_chunks::<2>().0.iter().fold([0, 0], |sum, bin| [sum[0] + bin[0], sum[1] + bin[1]])
}
