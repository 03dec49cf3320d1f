//! What a container token costs the manager that signs it and the agent that checks it.
#![allow(missing_docs, reason = "criterion's macros make an undocumented function")]

use creel_wire::allocate::Grant;
use creel_wire::token::{Grantee, Key, Keyring, sign_grants};
use creel_wire::{Size, User};
use criterion::{Criterion, criterion_group, criterion_main};
use std::hint::black_box;

fn tokens(criterion: &mut Criterion) {
    let key = Key::generate().unwrap();
    let (keys, to) = (Keyring::from(key), Grantee::new(1, &User::new("alice")));
    let mut grant = Grant {
        ask: 1.into(),
        container: 2.into(),
        node: 3.into(),
        expires: u32::MAX.into(),
        size: Size::new(4096, 1000).into(),
        devices: 0.into(),
        proof: Default::default(),
    };
    criterion.bench_function("sign eight", |bencher| {
        let mut grants = [grant; 8];
        bencher.iter(|| sign_grants(black_box(&mut grants), &[to; 8], |_| key));
    });
    key.sign_grant(to, &mut grant);
    criterion.bench_function("check", |bencher| {
        bencher.iter(|| keys.check_grant(to, black_box(&grant), 0).unwrap());
    });
}

criterion_group!(benches, tokens);
criterion_main!(benches);
