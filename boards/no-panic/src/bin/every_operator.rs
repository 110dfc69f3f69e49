//! Loads any bytes with every operator.
#![no_std]
#![no_main]

goldcrest_no_panic::entry!(goldcrest_no_panic::load_and_use(goldcrest::ops::ALL));
