//! Shorthand over melior for building ops and for taking them apart.

use super::ffi;
use melior::Context;
use melior::ir::attribute::{
    ArrayAttribute, DenseI32ArrayAttribute, DenseI64ArrayAttribute, DictionaryAttribute, FlatSymbolRefAttribute,
    IntegerAttribute, TypeAttribute,
};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::IntegerType;
use melior::ir::{
    Attribute, Block, BlockLike, BlockRef, Identifier, Location, OperationRef, Region, RegionLike, Type, TypeLike,
    ValueLike,
};

/// Values and ops live as long as the module that is being written or read.
pub type Value<'c> = melior::ir::Value<'c, 'c>;
pub type Op<'c> = OperationRef<'c, 'c>;

/// What MLIR's shapes and mixed lists hold in place of a dynamic entry.
pub const DYNAMIC: i64 = i64::MIN;

/// The end of a block, and the location that new ops get.
#[derive(Clone, Copy)]
pub struct Cursor<'c> {
    pub context: &'c Context,
    pub block: BlockRef<'c, 'c>,
    pub location: Location<'c>,
}

impl<'c> Cursor<'c> {
    /// At the end of a `builtin.module`.
    pub fn in_module(context: &'c Context, module: Op<'c>) -> Cursor<'c> {
        let block = body(module, 0).expect("a module has one block");
        Cursor { context, block, location: Location::unknown(context) }
    }

    /// MLIR borrows the name until the op is appended.
    pub fn op(self, name: &'c str, operands: &[Value<'c>]) -> NewOp<'c> {
        NewOp { at: self, builder: OperationBuilder::new(name, self.location).add_operands(operands) }
    }

    /// A region of one block, with a cursor in it and the block's arguments.
    pub fn region(self, params: &[Type<'c>]) -> (Region<'c>, Cursor<'c>, Vec<Value<'c>>) {
        let region = Region::new();
        let block = region.append_block(Block::new(&[]));
        let args = params.iter().map(|&ty| block.add_argument(ty, self.location)).collect();
        (region, Cursor { block, ..self }, args)
    }

    pub fn integer_type(self, bits: u32) -> Type<'c> {
        IntegerType::new(self.context, bits).into()
    }
}

#[must_use]
pub struct NewOp<'c> {
    at: Cursor<'c>,
    builder: OperationBuilder<'c>,
}

impl<'c> NewOp<'c> {
    pub fn attr(self, name: &str, value: impl ToAttribute<'c>) -> NewOp<'c> {
        let attribute = (Identifier::new(self.at.context, name), value.to_attribute(self.at.context));
        NewOp { builder: self.builder.add_attributes(&[attribute]), ..self }
    }

    pub fn optional(self, name: &str, value: Option<impl ToAttribute<'c>>) -> NewOp<'c> {
        value.into_iter().fold(self, |op, value| op.attr(name, value))
    }

    /// Adds a unit attribute if `present`.
    pub fn flag(self, name: &str, present: bool) -> NewOp<'c> {
        let unit = present.then(|| Attribute::unit(self.at.context));
        self.optional(name, unit)
    }

    /// How many operands each group has.
    pub fn segments(self, sizes: &[usize]) -> NewOp<'c> {
        self.attr("operandSegmentSizes", &*Vec::from_iter(sizes.iter().map(|&size| size as i32)))
    }

    pub fn regions(self, regions: impl IntoIterator<Item = Region<'c>>) -> NewOp<'c> {
        NewOp { builder: self.builder.add_regions_vec(regions.into_iter().collect()), ..self }
    }

    pub fn successors(self, blocks: &[&Block<'c>]) -> NewOp<'c> {
        NewOp { builder: self.builder.add_successors(blocks), ..self }
    }

    /// Appends the op, with results of these types.
    pub fn values(self, types: &[Type<'c>]) -> Vec<Value<'c>> {
        let op = self.builder.add_results(types).build().expect("only inferring types can fail");
        results(self.at.block.append_operation(op))
    }

    pub fn value(self, ty: Type<'c>) -> Value<'c> {
        self.values(&[ty])[0]
    }

    pub fn append(self) {
        self.values(&[]);
    }
}

pub trait ToAttribute<'c> {
    fn to_attribute(self, context: &'c Context) -> Attribute<'c>;
}

/// A reference to the function or global of this name.
pub struct Symbol<'a>(pub &'a str);

/// An array attribute.
pub struct List<I>(pub I);

macro_rules! to_attribute {
    ($($ty:ty => |$value:ident, $context:ident| $attribute:expr;)*) => {$(
        impl<'c> ToAttribute<'c> for $ty {
            fn to_attribute(self, $context: &'c Context) -> Attribute<'c> {
                let $value = self;
                $attribute.into()
            }
        }
    )*};
}

to_attribute! {
    Attribute<'c> => |attribute, _context| attribute;
    Type<'c> => |ty, _context| TypeAttribute::new(ty);
    i32 => |value, context| IntegerAttribute::new(IntegerType::new(context, 32).into(), value.into());
    i64 => |value, context| IntegerAttribute::new(IntegerType::new(context, 64).into(), value);
    &[i32] => |values, context| DenseI32ArrayAttribute::new(context, values);
    &[i64] => |values, context| DenseI64ArrayAttribute::new(context, values);
    &str => |text, context| ffi::bytes_attribute(context, text.as_bytes());
    &String => |text, context| ffi::bytes_attribute(context, text.as_bytes());
    Symbol<'_> => |symbol, context| FlatSymbolRefAttribute::new(context, symbol.0);
}

impl<'c, I: IntoIterator<Item: ToAttribute<'c>>> ToAttribute<'c> for List<I> {
    fn to_attribute(self, context: &'c Context) -> Attribute<'c> {
        ArrayAttribute::new(context, &Vec::from_iter(self.0.into_iter().map(|item| item.to_attribute(context)))).into()
    }
}

/// The block of a region, if it has exactly one.
pub fn body(op: Op, region: usize) -> Option<BlockRef> {
    op.region(region).ok()?.first_block().filter(|block| block.next_in_region().is_none())
}

/// Whether a function has no body.
pub fn is_declaration(function: Op) -> bool {
    function.region(0).is_ok_and(|region| region.first_block().is_none())
}

pub fn ops_in<'c>(block: BlockRef<'c, 'c>) -> impl Iterator<Item = Op<'c>> {
    std::iter::successors(block.first_operation(), |op| op.next_in_block())
}

/// Visits an op, and those in its regions of one block at any depth.
pub fn walk<'c>(op: Op<'c>, visit: &mut impl FnMut(Op<'c>)) {
    visit(op);
    (0..op.region_count()).filter_map(|region| body(op, region)).flat_map(ops_in).for_each(|inner| walk(inner, visit));
}

pub fn arguments<'c>(block: BlockRef<'c, 'c>) -> Vec<Value<'c>> {
    (0..block.argument_count()).flat_map(|index| block.argument(index)).map(Into::into).collect()
}

pub fn operands(op: Op) -> Vec<Value> {
    op.operands().collect()
}

pub fn results(op: Op) -> Vec<Value> {
    op.results().map(Into::into).collect()
}

pub fn types_of<'c>(values: &[Value<'c>]) -> Vec<Type<'c>> {
    values.iter().map(ValueLike::r#type).collect()
}

/// Tells values apart in a map.
pub fn identity(value: Value) -> usize {
    value.to_raw().ptr as usize
}

pub fn attribute<'c>(op: Op<'c>, name: &str) -> Option<Attribute<'c>> {
    op.attribute(name).ok()
}

pub fn items(attribute: Attribute) -> Option<Vec<Attribute>> {
    let array = ArrayAttribute::try_from(attribute).ok()?;
    (0..array.len()).map(|index| array.element(index).ok()).collect()
}

pub fn texts(attribute: Attribute) -> Option<Vec<String>> {
    items(attribute)?.into_iter().map(|item| ffi::text(item).map(str::to_owned)).collect()
}

/// The value of a signless integer of up to 64 bits, or of an index.
pub fn integer(attribute: Attribute) -> Option<i64> {
    let integer = IntegerAttribute::try_from(attribute).ok()?;
    let ty = melior::ir::AttributeLike::r#type(&integer);
    let fits = IntegerType::try_from(ty).map_or(ty.is_index(), |ty| ty.is_signless() && ty.width() <= 64);
    fits.then(|| integer.value())
}

pub fn integers(attribute: Attribute) -> Option<Vec<i64>> {
    let array = DenseI64ArrayAttribute::try_from(attribute).ok()?;
    (0..array.len()).map(|index| array.element(index).ok()).collect()
}

/// An entry of a dictionary.
pub fn field<'c>(dictionary: Attribute<'c>, key: &str) -> Option<Attribute<'c>> {
    DictionaryAttribute::try_from(dictionary).ok()?.element_by_name(key)
}
