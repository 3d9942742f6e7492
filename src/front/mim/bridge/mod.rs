//! Calls from MIND into polymorphic and higher-order Mim.
