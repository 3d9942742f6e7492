//! A uniform view of ops' attributes, so that printers and codecs need no case for each op.

use crate::diagnostics::Code;
use crate::ir::{BlockFormat, DType, Extent, FuncId, Padding, Pool, Tensor, Window};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    Bool(bool),
    Int(i64),
    Ints(Vec<i64>),
    Extents(Vec<Extent>),
    Texts(Vec<String>),
    DType(DType),
    Padding(Padding),
    Tensor(Tensor),
    Func(FuncId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrKind {
    Bool,
    Int,
    Ints,
    Extents,
    Texts,
    DType,
    Padding,
    Tensor,
    Func,
}

/// Where [`super::Op::from_parts`] gets attributes.
pub trait AttrSource {
    fn attr(&mut self, name: &'static str, kind: AttrKind) -> Result<Attr, String>;
}

impl<F: FnMut(&'static str, AttrKind) -> Result<Attr, String>> AttrSource for F {
    fn attr(&mut self, name: &'static str, kind: AttrKind) -> Result<Attr, String> {
        self(name, kind)
    }
}

/// A field of an op.
pub(super) trait AttrValue: Sized {
    fn store(&self, name: &'static str, attrs: &mut Vec<(&'static str, Attr)>);
    fn load(name: &'static str, source: &mut dyn AttrSource) -> Result<Self, String>;

    fn as_extents(&self) -> Option<&[Extent]> {
        None
    }

    fn as_extents_mut(&mut self) -> Option<&mut [Extent]> {
        None
    }
}

macro_rules! attr_values {
    ($($ty:ty as $kind:ident: $store:expr, $load:expr $(, { $($method:item)* })?;)*) => {$(
        impl AttrValue for $ty {
            fn store(&self, name: &'static str, attrs: &mut Vec<(&'static str, Attr)>) {
                attrs.push((name, Attr::$kind($store(self))));
            }

            fn load(name: &'static str, source: &mut dyn AttrSource) -> Result<Self, String> {
                let found = source.attr(name, AttrKind::$kind)?;
                let value = if let Attr::$kind(value) = found { $load(value) } else { None };
                value.ok_or_else(|| format!("attribute `{name}` has a value that it cannot have"))
            }

            $($($method)*)?
        }
    )*};
}

attr_values! {
    bool as Bool: Clone::clone, Some;
    usize as Int: |&n| n as i64, |n| usize::try_from(n).ok();
    Code as Int: |code: &Code| i64::from(code.0), |n| u16::try_from(n).ok().map(Code);
    BlockFormat as Int: |format: &BlockFormat| i64::from(format.number()), BlockFormat::from_number;
    Vec<usize> as Ints:
        |axes: &[usize]| axes.iter().map(|&n| n as i64).collect(),
        |axes: Vec<i64>| axes.into_iter().map(|n| usize::try_from(n).ok()).collect();
    [i64; 2] as Ints: <[i64]>::to_vec, |pair: Vec<i64>| pair.try_into().ok();
    Vec<Extent> as Extents: Clone::clone, Some, {
        fn as_extents(&self) -> Option<&[Extent]> {
            Some(self)
        }

        fn as_extents_mut(&mut self) -> Option<&mut [Extent]> {
            Some(self)
        }
    };
    Vec<String> as Texts: Clone::clone, Some;
    DType as DType: Clone::clone, Some;
    Padding as Padding: Clone::clone, Some;
    Tensor as Tensor: Clone::clone, Some;
    FuncId as Func: Clone::clone, Some;
}

impl AttrValue for Pool {
    fn store(&self, _: &'static str, attrs: &mut Vec<(&'static str, Attr)>) {
        self.window.store("window", attrs);
        self.strides.store("strides", attrs);
        self.padding.store("padding", attrs);
    }

    fn load(_: &'static str, source: &mut dyn AttrSource) -> Result<Pool, String> {
        Ok(Pool {
            window: AttrValue::load("window", source)?,
            strides: AttrValue::load("strides", source)?,
            padding: AttrValue::load("padding", source)?,
        })
    }
}

impl AttrValue for Window {
    fn store(&self, _: &'static str, attrs: &mut Vec<(&'static str, Attr)>) {
        self.strides.store("strides", attrs);
        self.dilations.store("dilations", attrs);
        self.same.store("same", attrs);
        self.pads.store("pads", attrs);
        self.groups.store("groups", attrs);
    }

    fn load(_: &'static str, source: &mut dyn AttrSource) -> Result<Window, String> {
        Ok(Window {
            strides: AttrValue::load("strides", source)?,
            dilations: AttrValue::load("dilations", source)?,
            same: AttrValue::load("same", source)?,
            pads: AttrValue::load("pads", source)?,
            groups: AttrValue::load("groups", source)?,
        })
    }
}
