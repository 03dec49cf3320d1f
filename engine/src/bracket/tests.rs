use super::*;
use fearless_simd::{Level, dispatch};

/// Every instruction set that this machine can run.
pub fn instruction_sets() -> Vec<Level> {
    let best = Level::new();
    let mut sets = vec![Level::baseline(), best];
    #[cfg(target_arch = "x86_64")]
    sets.extend(
        best.as_sse4_2().map(Level::Sse4_2).into_iter().chain(best.as_avx2().map(Level::Avx2)),
    );
    sets
}

/// Each child is its seat, number, rank and mask.
fn expected(children: &[(u32, u32, u64, u32)], open: u32) -> u32 {
    let playing = children.iter().filter(|child| child.3 & open != 0);
    playing.min_by_key(|child| child.2).map_or(NONE, |child| child.1)
}

#[test]
fn every_instruction_set_agrees_with_a_plain_scan() {
    for (level, most) in
        instruction_sets().into_iter().flat_map(|l| [(l, 1), (l, 2), (l, 16), (l, 60), (l, 600)])
    {
        let mut rng = fastrand::Rng::with_seed(2);
        let (mut bracket, mut children) = (Bracket::default(), Vec::new());
        let mut open = u32::MAX;
        for turn in 0..8000 {
            if children.len() < most && rng.u8(..4) == 0 {
                children.push((bracket.seat(turn), turn, 0, 0));
            } else if !children.is_empty() && rng.u8(..20) == 0 {
                bracket.unseat(children.swap_remove(rng.usize(..children.len())).0);
            } else if let Some(child) = rng.choice(children.iter_mut()) {
                (child.2, child.3) = (rng.u64(..MAX_RANK), 1 << rng.u32(..6) >> 1);
                let (seat, _, rank, mask) = *child;
                match rng.u8(..3) {
                    0 => bracket.set(seat, rank, mask),
                    1 => {
                        dispatch!(level, simd => bracket.set_before_search(simd, seat, rank, mask))
                    }
                    _ => {
                        let winner =
                            dispatch!(level, simd => bracket.replay(simd, seat, rank, mask, open))
                                .child;
                        assert_eq!(winner, expected(&children, open));
                    }
                }
            }
            if rng.u8(..10) == 0 {
                open = rng.u32(..32);
            }
            let expected = expected(&children, open);
            assert_eq!(dispatch!(level, simd => bracket.best(simd, open)).child, expected);
            assert!(expected != NONE || bracket.wanted() & open == 0);
        }
    }
}
