//! A tree rewritten for walks that are long enough to repay the copy.
//!
//! Splits name slots instead of features, and a leaf leads to itself. Rows can then take several
//! steps in a row before anyone asks which have arrived.

use super::Ensemble;
use crate::simd::scratch;
use crate::tree::{Node, Rule, Tree};

const STEPS_PER_ROUND: usize = 4;

/// A row on its way. The caller gives `cells` their meaning.
#[derive(Clone, Copy, Default)]
pub struct Traveller {
    pub id: u32,
    pub node: u32,
    pub cells: [u32; 2],
}

#[derive(Default)]
pub struct Route {
    nodes: Vec<Node>,
    arrived: Vec<Traveller>,
}

impl Route {
    pub fn set(&mut self, model: &Ensemble, tree: &Tree) {
        let nodes = scratch(&mut self.nodes, tree.nodes.len());
        for (at, (own, &node)) in nodes.iter_mut().zip(&tree.nodes).enumerate() {
            let stay = Node::split(0, Rule::Above(f64::INFINITY), false, at);
            let feature = std::hint::select_unpredictable(node.is_leaf(), 0, node.feature());
            let split = node.with_feature(model.slot(feature));
            *own = std::hint::select_unpredictable(node.is_leaf(), stay, split);
        }
    }

    /// Takes the travellers to their leaves in the tree that was set, and returns them in no
    /// particular order. `value(cells, slot)` reads a cell, and must serve slot 0 of any row.
    /// `PLAIN` is as in [`Tree::goes_right`].
    pub fn travel<const PLAIN: bool>(
        &mut self,
        tree: &Tree,
        mut travellers: &mut [Traveller],
        value: impl Fn([u32; 2], usize) -> f64,
    ) -> &[Traveller] {
        let (nodes, arrived) = (&self.nodes[..], scratch(&mut self.arrived, travellers.len()));
        let step = |traveller: &Traveller| {
            let node = nodes[traveller.node as usize];
            let right = tree.goes_right::<PLAIN>(node, value(traveller.cells, node.feature()));
            (node.left() + usize::from(right)) as u32
        };
        let mut n_arrived = 0;
        while !travellers.is_empty() {
            for _ in 1..STEPS_PER_ROUND {
                for traveller in travellers.iter_mut() {
                    traveller.node = step(traveller);
                }
            }
            let mut kept = 0;
            for index in 0..travellers.len() {
                let traveller = travellers[index];
                let node = step(&traveller);
                (travellers[kept], arrived[n_arrived]) = (traveller, traveller);
                travellers[kept].node = node;
                kept += usize::from(node != traveller.node);
                n_arrived += usize::from(node == traveller.node);
            }
            travellers = &mut travellers[..kept];
        }
        arrived
    }
}
