//! What an ID looks like: its layout, the layout's text, codes and masks.

pub mod code;
pub mod layout;
pub mod mask;
pub mod spelling;
