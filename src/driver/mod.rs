//! The pipeline from files to products.
