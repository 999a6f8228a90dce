//! What the search of a node is sure to find, by the rules of `docs/method.md` and
//! `docs/boosting.md`. A screen may find more than this, but never less.

use super::reference::Cut;
use super::{Problem, Reference};

/// Means this close may compare either way in `f32`.
pub const MEAN_PRECISION: f64 = 1e-5;

/// Which cuts a grower is sure to try.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// All cuts in small tables, in nodes of up to 32 rows and of features with few values left.
    Nodewise,
    /// As `Nodewise`, and all cuts in nodes of up to 64 rows. This holds only in trees with enough
    /// of them to fill batches.
    Batched,
    /// The borders between bins, and then all cuts in the two bins beside the best border.
    Histograms,
}

/// A node that waits for its turn.
pub struct Waiting {
    pub id: usize,
    pub rows: Vec<usize>,
    /// The root has depth 1.
    pub depth: usize,
    /// The range that monotonic constraints leave for its values.
    pub bounds: [f64; 2],
    pub may_split: bool,
    pub tolerance: f64,
    /// Empty unless the node may split.
    pub features: Vec<FeatureCuts>,
}

/// One feature's cuts in a node. A gain is negative infinity if there is no such cut.
pub struct FeatureCuts {
    pub cuts: Vec<Cut>,
    pub best: f64,
    pub best_border: f64,
    /// Whether the nodewise search is sure to try them all.
    pub is_exact: bool,
}

pub struct Promises<'a> {
    pub problem: &'a Problem,
    pub search: Search,
    /// The features that some split has used, in order of entry.
    pub used: Vec<u32>,
}

impl Promises<'_> {
    pub fn feature_cuts(
        &self,
        reference: &Reference,
        rows: &[usize],
        bounds: [f64; 2],
        feature: usize,
    ) -> FeatureCuts {
        let mut cuts = reference.cuts(rows, feature);
        cuts.retain(|cut| self.is_monotonic(feature, cut.means, bounds, MEAN_PRECISION));
        let borders = cuts.iter().filter(|cut| is_border(reference, feature, cut));
        let (best, best_border) = (best_gain(&cuts), best_gain(borders));
        let is_exact = cuts.is_empty() || self.is_exact(reference, rows, feature);
        FeatureCuts { cuts, best, best_border, is_exact }
    }

    /// Whether the nodewise search tries every cut of a feature.
    fn is_exact(&self, reference: &Reference, rows: &[usize], feature: usize) -> bool {
        let Problem { n_rows, n_columns, .. } = *self.problem;
        let has_finest_screen = n_rows <= 1023 && n_rows * n_columns <= 16_384;
        let max_rows = if has_finest_screen || self.search == Search::Batched { 64 } else { 32 };
        let max_values = if has_finest_screen { 254 } else { 15 };
        let of_row = &reference.ranks[feature].as_ref().expect("it has cuts").of_row;
        let ranks = rows.iter().map(|&row| of_row[row]).filter(|&rank| rank > 0);
        n_rows <= 255 && self.problem.levels[feature] < 255
            || rows.len() <= max_rows
            || ranks.clone().max().unwrap() - ranks.min().unwrap() < max_values
    }

    /// Whether the means beside a cut keep the feature's constraint, with this margin to spare.
    pub fn is_monotonic(
        &self,
        feature: usize,
        means: [f64; 2],
        bounds: [f64; 2],
        margin: f64,
    ) -> bool {
        let direction = self.direction(feature);
        direction == 0.0
            || direction * (means[1] - means[0]) >= margin
                && means.iter().all(|mean| (bounds[0] + margin..=bounds[1] - margin).contains(mean))
    }

    pub fn direction(&self, feature: usize) -> f64 {
        self.problem.limits.directions.get(feature).map_or(0.0, |&direction| direction.into())
    }

    /// Whether a feature would have to enter against the penalty.
    pub fn is_new(&self, feature: usize) -> bool {
        self.problem.penalty.is_some() && !self.used.contains(&(feature as u32))
    }

    /// The penalty's factor on a feature's gain.
    fn factor(&self, feature: usize, depth: usize) -> f64 {
        let penalty = self.problem.penalty.as_ref().filter(|_| self.is_new(feature));
        penalty.map_or(1.0, |penalty| {
            penalty.per_feature[feature].powi(if penalty.by_depth { depth as i32 } else { 1 })
        })
    }

    /// A gain after the penalty. A new feature scores nothing once the selection is full.
    pub fn score(&self, feature: usize, depth: usize, gain: f64) -> f64 {
        let is_full =
            self.problem.penalty.as_ref().is_some_and(|p| self.used.len() >= p.max_selected);
        match gain {
            f64::NEG_INFINITY => gain,
            _ if is_full && self.is_new(feature) => 0.0,
            _ => self.factor(feature, depth) * gain,
        }
    }

    /// The best score among some features, given one gain for each.
    pub fn best_score(
        &self,
        node: &Waiting,
        among: impl Fn(usize) -> bool,
        gain: impl Fn(&FeatureCuts) -> f64,
    ) -> f64 {
        let features = node.features.iter().enumerate().filter(|&(feature, _)| among(feature));
        let scores = features.map(|(feature, cuts)| self.score(feature, node.depth, gain(cuts)));
        scores.fold(f64::NEG_INFINITY, f64::max)
    }

    /// Whether a feature competes in every node, whatever is drawn.
    fn always_competes(&self, feature: usize) -> bool {
        self.problem.limits.max_features >= self.problem.n_columns
            || self.problem.penalty.is_some() && !self.is_new(feature)
    }

    /// Histograms decide a node unless they show no gain, or a new feature might win in them, even
    /// one that the selection has no room for. The node is then searched nodewise.
    pub fn is_decided_in_bins(&self, node: &Waiting) -> bool {
        let best = |is_new: bool| {
            let features = node.features.iter().enumerate().filter(|f| self.is_new(f.0) == is_new);
            let scores =
                features.map(|(at, cuts)| self.factor(at, node.depth) * cuts.best_border.max(0.0));
            scores.fold(0.0, f64::max)
        };
        self.search == Search::Histograms && best(false) > best(true) + node.tolerance
    }

    /// The score that the search of a node must reach.
    pub fn promised(&self, node: &Waiting) -> f64 {
        let in_bins = self.is_decided_in_bins(node);
        let gain = |feature: &FeatureCuts| match self.search {
            _ if in_bins => feature.best_border,
            _ if !feature.is_exact => f64::NEG_INFINITY,
            // Near a tie in the bins, either search may have decided.
            Search::Histograms => feature.best_border,
            Search::Nodewise | Search::Batched => feature.best,
        };
        self.best_score(node, |feature| self.always_competes(feature), gain)
    }

    pub fn min_gain(&self, reference: &Reference) -> f64 {
        self.problem.limits.min_decrease * reference.total_weight
    }

    /// Whether the rules let a node stay a leaf. Even a cut without gain is taken, unless its
    /// feature is new or there is a least gain.
    pub fn has_no_split(&self, reference: &Reference, node: &Waiting) -> bool {
        let (limits, min_gain) = (&self.problem.limits, self.min_gain(reference));
        if min_gain > 0.0 {
            return self.promised(node) <= min_gain + node.tolerance;
        }
        // Constant features use up no draw, so if every cut is allowed a node finds any that exists.
        let finds_any = limits.min_rows_leaf == 1
            && limits.min_weight_fraction_leaf == 0.0
            && limits.directions.is_empty()
            && self.problem.penalty.is_none();
        let best = |is_new| {
            let among = |at| self.is_new(at) == is_new && (finds_any || self.always_competes(at));
            self.best_score(node, among, |feature| feature.best)
        };
        best(false) == f64::NEG_INFINITY && best(true) <= node.tolerance
    }
}

fn best_gain<'a>(cuts: impl IntoIterator<Item = &'a Cut>) -> f64 {
    cuts.into_iter().map(|cut| cut.gain).fold(f64::NEG_INFINITY, f64::max)
}

/// The bins of the nearest rows on either side of a cut.
fn bins(reference: &Reference, feature: usize, cut: &Cut) -> [usize; 2] {
    cut.ranks.map(|rank| reference.ranks[feature].as_ref().expect("it has cuts").bin(rank))
}

fn is_border(reference: &Reference, feature: usize, cut: &Cut) -> bool {
    let [left, right] = bins(reference, feature, cut);
    left != right
}

/// The best gain in the two bins beside a feature's best border. Among tied borders, the least.
pub fn refined_gain(
    reference: &Reference,
    feature: usize,
    own: &FeatureCuts,
    tolerance: f64,
) -> f64 {
    let is_best =
        |cut: &&Cut| cut.gain >= own.best_border - tolerance && is_border(reference, feature, cut);
    let refine = |border: &Cut| {
        let beside = bins(reference, feature, border);
        // A border with only missing values on its right has no bin there, and stays as it is.
        let is_near = |cut: &&Cut| {
            beside[1] > 0
                && cut.missing_right == border.missing_right
                && bins(reference, feature, cut).iter().all(|bin| beside.contains(bin))
        };
        best_gain(own.cuts.iter().filter(is_near)).max(border.gain)
    };
    own.cuts.iter().filter(is_best).map(refine).fold(f64::INFINITY, f64::min)
}
