//! Keeps a set free of configurations that others cover.

use super::{Config, Halt, Judge, Judged, LARGEST_SET, StateSet};

/// A smaller set is searched quicker than its members are hashed.
const SMALL_SET: usize = 8;

impl Judge<'_> {
    /// Adds a configuration unless another covers it.
    pub(super) fn admit(&mut self, set: &mut StateSet, mut config: Box<Config>) -> Judged {
        if set.configs.len() < SMALL_SET {
            self.likenesses.clear();
        } else if self.is_unlike_all(set, &config) {
            return grow(set, config);
        }
        let mut absorb = |wider: &mut Config, narrower: &Config| {
            set.has_merged_end |= wider.has_marked_end() || narrower.has_marked_end();
            wider.marks.retain(|mark| narrower.marks.iter().any(|other| other.agrees_with(*mark)));
            wider.matched = wider.matched.filter(|_| wider.matched == narrower.matched);
        };
        if let Some(wider) = set.configs.iter_mut().find(|other| other.covers(&config, self.graph)) {
            absorb(wider, &config);
            self.spare_configs.push(config);
            return Ok(());
        }
        while let Some(narrower) = set.configs.iter().position(|other| config.covers(other, self.graph)) {
            absorb(&mut config, &set.configs[narrower]);
            self.spare_configs.push(set.configs.swap_remove(narrower));
        }
        grow(set, config)
    }

    /// Only configurations that are alike can cover each other.
    fn is_unlike_all(&mut self, set: &StateSet, config: &Config) -> bool {
        let seen = &mut self.likenesses;
        if seen.is_empty() {
            seen.extend(set.configs.iter().map(|it| it.likeness(self.graph)));
        }
        seen.insert(config.likeness(self.graph))
    }
}

fn grow(set: &mut StateSet, config: Box<Config>) -> Judged {
    set.configs.push(config);
    if set.configs.len() > LARGEST_SET { Err(Halt::TooManyStates) } else { Ok(()) }
}
