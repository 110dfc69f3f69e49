//! Part of goldcrest.
#![no_std]
