//! Tests of twigs' terms.
