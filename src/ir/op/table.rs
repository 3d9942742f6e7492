// The home of every op that is in no family. A row is
//
//     /// What it computes.
//     Variant = "name" (operand: Class, ..the_rest: Class) { attribute: Type } -> Class, what it checks [its traits]
//         |checker| the type of its result;
//
// The rule sees the types of the operands and the values of the attributes, by their names. `properties.rs` explains
// classes, checks and traits. The text, mic@1 and mic@3 know an op by its name, and its attributes by their names and
// their order, so none of those may change. `build.rs` reads this file too, and writes the dialect's ODS from it.
//
// The name of each section is also a pattern that matches its ops.

ops! {
    // `numerics::elementwise` defines these, as it does the unary and binary ops and the comparisons.
    pointwise_ops {
        /// `a` where the condition holds, else `b`.
        Where = "where" (condition: Bools, a: Any, b: Any) -> Any, Shapes [Elementwise, Cheap, Selects]
            |c| c.elementwise(c.same_dtype(a, b)?)?;
        /// A conversion to another element type. To `bool` means "is not zero".
        Cast = "cast" (x: Any) { dtype: DType } -> Any, Nothing [Elementwise, Cheap]
            |c| Type::new(*dtype, &*x.shape);
        /// `a * b + addend`, rounded once.
        Fma = "fma" (a: Floats, b: Floats, addend: Floats) -> Floats, Shapes [Elementwise, Cheap]
            |c| c.elementwise(c.same_dtype(a, b).and(c.same_dtype(a, addend))?)?;
        /// The bits of a float as an integer of its width, or the reverse. Every NaN gives those of the positive quiet one.
        Bitcast = "bitcast" (x: Numbers) { dtype: DType } -> Numbers, Nothing [Elementwise, Cheap]
            |c| {
                let fits = dtype.size() == x.dtype.size() && dtype.is_float() != x.dtype.is_float();
                c.require(fits, Code::DTYPE_NOT_ALLOWED, "it goes between a float and the integer of its width")?;
                Type::new(*dtype, &*x.shape)
            };
    }

    // The interpreter and the lowering each compute these.
    primitive_ops {
        /// A constant.
        Const = "const" () { value: Tensor } -> Any, Nothing [Cheap, NeverFolded]
            |c| value.ty();
        /// The matrix product. Both operands have the same batch axes, or one has rank 2 and serves the whole batch.
        Matmul = "matmul" (a: Numbers, b: Numbers) -> Numbers, Shapes [Contracts, Wraps]
            |c| c.product(a, b, 2..=MAX_RANK, "the operands must have rank 2 or more")?;
        /// The product of vectors or matrices.
        Dot = "dot" (a: Numbers, b: Numbers) -> Numbers, Shapes [Contracts, Wraps]
            |c| c.product(a, b, 1..=2, "the operands must have rank 1 or 2")?;
        /// Axis `i` of the result is axis `permutation[i]` of the operand.
        Transpose = "transpose" (x: Any) { permutation: Vec<usize> } -> Any, Nothing [View, Cheap]
            |c| c.permuted(x, permutation)?;
        /// The same elements in row-major order.
        Reshape = "reshape" (x: Any) { shape: Vec<Extent> } -> Any, Shapes [View, KeepsOrder, Copies, Cheap]
            |c| c.reshaped(x, shape)?;
        /// Repeats `x` along new axes. `axes` counts in the result, and `sizes` has one entry for each.
        Broadcast = "broadcast" (x: Any) { axes: Vec<usize>, sizes: Vec<Extent> } -> Any, Extents [View, Copies, Cheap]
            |c| c.with_axes(x, axes, sizes)?;
        /// Drops axes of extent 1.
        Squeeze = "squeeze" (x: Any) { axes: Vec<usize> } -> Any, Shapes [View, KeepsOrder, Copies, Cheap]
            |c| c.squeezed(x, axes)?;
        /// Adds axes of extent 1. `axes` counts in the result.
        Unsqueeze = "unsqueeze" (x: Any) { axes: Vec<usize> } -> Any, Nothing [View, KeepsOrder, Copies, Cheap]
            |c| c.with_axes(x, axes, &vec![Some(1); axes.len()])?;
        /// Joins the operands along an axis. Appending to a dead one along axis 0 takes amortised time, as tapes need.
        Concat = "concat" (first: Any, ..rest: Any) { axis: usize } -> Any, Shapes [InPlace]
            |c| c.joined(first, rest, *axis)?;
        /// A part of `x`, with a start, a step and a size for each of `axes`. Steps are positive, and every position
        /// lies inside `x`; an empty slice may start at the end.
        Slice = "slice" (x: Any, ..bounds: Index) { axes: Vec<usize>, sizes: Vec<Extent> } -> Any,
            Positions [ReadsPart, Selects, Copies]
            |c| c.fits(bounds.len() == 2 * axes.len()).and_then(|()| c.resized(x, axes, sizes))?;
        /// `x` with a slice replaced, which has a start and a step for each of `axes`. The ranks are equal.
        UpdateSlice = "update_slice" (x: Any, update: Any, ..bounds: Index) { axes: Vec<usize> } -> Any,
            Positions [InPlace, KeepsShape, Selects]
            |c| c.fits(bounds.len() == 2 * axes.len()).and_then(|()| c.same_type_but(x, update, axes)).map(|_| x)?;
        /// Whole slices at the indices, as NumPy's `take`.
        Gather = "gather" (x: Any, indices: Integers) { axis: usize } -> Any, Positions [ReadsPart, Selects]
            |c| c.gathered(x, indices, *axis)?;
        /// The transpose of `gather`, added onto `x` in row-major order of `indices`. Adding `bool`s means "or".
        ScatterAdd = "scatter_add" (x: Any, indices: Integers, updates: Any) { axis: usize } -> Any,
            Positions [InPlace, KeepsShape, Wraps]
            |c| c.same_type(&c.gathered(x, indices, *axis)?, updates).map(|_| x)?;
        /// One element for each index. The shapes are equal but for `axis`.
        TakeAlongAxis = "take_along_axis" (x: Any, indices: Integers) { axis: usize } -> Any,
            Positions [ReadsPart, Selects]
            |c| c.taken(x, indices, *axis)?;
        /// The transpose of `take_along_axis`, added onto `x` in row-major order. Adding `bool`s means "or".
        AddAlongAxis = "add_along_axis" (x: Any, indices: Integers, updates: Any) { axis: usize } -> Any,
            Positions [InPlace, KeepsShape, Wraps]
            |c| c.same_type(&c.taken(x, indices, *axis)?, updates).map(|_| x)?;
        /// The running sums along an axis, from its end if `reverse`.
        CumSum = "cumsum" (x: Numbers) { axis: usize, reverse: bool } -> Numbers, Nothing [KeepsShape, Wraps]
            |c| c.axes(&[*axis], x.rank()).map(|()| x)?;
        /// The running products along an axis.
        CumProd = "cumprod" (x: Numbers) { axis: usize } -> Numbers, Nothing [KeepsShape, Wraps]
            |c| c.axes(&[*axis], x.rank()).map(|()| x)?;
        /// `y[i] = factors[i] * y[i - 1] + x[i]` along an axis, or with `reverse` its transpose for `x`.
        Recurrence = "recurrence" (factors: Floats, x: Floats) { axis: usize, reverse: bool } -> Floats,
            Shapes [KeepsShape]
            |c| c.axes(&[*axis], x.rank()).and_then(|()| c.same_type(factors, x))?;
        /// The elements in ascending order along an axis. Equal ones keep their order, and NaNs come last.
        Sort = "sort" (x: Any) { axis: usize } -> Any, Nothing [KeepsShape, Selects]
            |c| c.axes(&[*axis], x.rank()).map(|()| x)?;
        /// The positions that `sort` takes its elements from.
        ArgSort = "argsort" (x: Any) { axis: usize } -> Positions, Nothing [KeepsShape, Selects]
            |c| c.axes(&[*axis], x.rank()).map(|()| Type::new(DType::I64, &*x.shape))?;
        /// The positions of the greatest elements along the last axis: NaNs first, and equal ones in their order.
        /// `sizes` has one entry, their number.
        TopK = "top_k" (x: Any) { sizes: Vec<Extent> } -> Positions, Shapes [Selects]
            |c| {
                let last = x.rank().saturating_sub(1);
                let shape = c.resized(x, &[last], sizes)?.shape;
                let are_there = shape[last].zip(x.shape[last]).is_none_or(|(wanted, length)| wanted <= length);
                c.require(are_there, Code::DIMENSION_MISMATCH, "a row has fewer elements than are asked for")?;
                Type::new(DType::I64, shape)
            };
        /// 0, 1, 2, ... as `i64`. `shape` has one entry.
        Arange = "arange" () { shape: Vec<Extent> } -> Positions, Extents [Cheap]
            |c| c.fits(shape.len() == 1).map(|()| Type::new(DType::I64, &**shape))?;
        /// One extent of the operand.
        Dim = "dim" (x: Any) { axis: usize } -> Index, Nothing [Selects]
            |c| c.axes(&[*axis], x.rank()).map(|()| Type::scalar(DType::I64))?;
        /// `x`, which must have this shape. The result's type has exactly `shape`.
        CheckShape = "check_shape" (x: Any) { shape: Vec<Extent> } -> Any, Shapes [View, KeepsOrder, Copies, Cheap]
            |c| c.same_shape(&x.shape, shape).map(|_| Type::new(x.dtype, &**shape))?;
        /// Uniform in [0, 1), as a function of the seed.
        Rand = "rand" (seed: Index) { dtype: DType, shape: Vec<Extent> } -> Floats, Extents [NeverFolded]
            |c| Type::new(c.allow(*dtype, Class::Floats)?, &**shape);
        /// Standard normal, as a function of the seed.
        Randn = "randn" (seed: Index) { dtype: DType, shape: Vec<Extent> } -> Floats, Extents [NeverFolded]
            |c| Type::new(c.allow(*dtype, Class::Floats)?, &**shape);
        /// The convolution of an NHWC image with an HWCF filter.
        Conv2d = "conv2d" (x: Image, filter: Image) { strides: [i64; 2], padding: Padding } -> Image,
            Shapes [Contracts, Wraps]
            |c| c.convolved(x, filter, *strides, *padding)?;
        /// The gradient of `conv2d` for its input, whose height and width are `sizes`.
        Conv2dGradInput = "conv2d_grad_input" (dy: Image, filter: Image)
            { strides: [i64; 2], padding: Padding, sizes: Vec<Extent> } -> Image, Shapes [Wraps]
            |c| {
                let [height, width] = c.pair(sizes)?;
                let x = Type::new(dy.dtype, [c.image(dy)?[0], height, width, c.image(filter)?[2]]);
                c.same_type(&c.convolved(&x, filter, *strides, *padding)?, dy).map(|_| x)?
            };
        /// The gradient of `conv2d` for its filter, whose height and width are `sizes`.
        Conv2dGradFilter = "conv2d_grad_filter" (x: Image, dy: Image)
            { strides: [i64; 2], padding: Padding, sizes: Vec<Extent> } -> Image, Shapes [Wraps]
            |c| {
                let [height, width] = c.pair(sizes)?;
                let filter = Type::new(dy.dtype, [height, width, c.image(x)?[3], c.image(dy)?[3]]);
                c.same_type(&c.convolved(x, &filter, *strides, *padding)?, dy).map(|_| filter)?
            };
        /// A convolution over any number of axes, with the channels last.
        Conv = "conv" (x: Numbers, filter: Numbers) { window: Window } -> Numbers, Shapes [Contracts, Wraps]
            |c| c.swept(x, filter, window)?;
        /// The transpose of `conv` for its input, whose spatial extents are `sizes`.
        ConvTranspose = "conv_transpose" (y: Numbers, filter: Numbers) { window: Window, sizes: Vec<Extent> } -> Numbers,
            Shapes [Contracts, Wraps]
            |c| c.image_of(y, filter, window, sizes)?;
        /// The transpose of `conv` for its filter, whose taps are `sizes`.
        ConvGradFilter = "conv_grad_filter" (x: Numbers, dy: Numbers) { window: Window, sizes: Vec<Extent> } -> Numbers,
            Shapes [Contracts, Wraps]
            |c| c.filter_of(x, dy, window, sizes)?;
        /// The maximum of each window.
        MaxPool = "maxpool2d" (x: Image) { pool: Pool } -> Image, Shapes [Selects]
            |c| c.pooled(x, pool)?;
        /// Sends each `dy` to the first maximum of its window of `x`.
        MaxPoolGrad = "maxpool2d_grad" (x: Image, dy: Image) { pool: Pool } -> Image, Shapes [Guided, Selects, Wraps]
            |c| c.same_type(&c.pooled(x, pool)?, dy).map(|_| x)?;
        /// For each window, `t` at the first maximum of `x`. The transpose of `maxpool2d_grad`.
        MaxPoolPick = "maxpool2d_pick" (x: Image, t: Image) { pool: Pool } -> Image, Shapes [Guided, Selects]
            |c| c.pooled(&c.same_type(x, t)?, pool)?;
        /// The mean of each window.
        AvgPool = "avgpool2d" (x: Floats) { pool: Pool } -> Image, Shapes [Selects]
            |c| c.pooled(x, pool)?;
        /// The gradient of `avgpool2d`. `sizes` is the input's height and width.
        AvgPoolGrad = "avgpool2d_grad" (dy: Floats) { pool: Pool, sizes: Vec<Extent> } -> Image, Shapes []
            |c| {
                let x = c.image(dy).and_then(|_| c.resized(dy, &[1, 2], sizes))?;
                c.same_type(&c.pooled(&x, pool)?, dy).map(|_| x)?
            };
        /// The operand, with no derivative.
        StopGradient = "stop_gradient" (x: Any) -> Any, Harmless [View, KeepsOrder, KeepsShape, Cheap, Selects]
            |c| x;
        /// The operand, as a value that `backward` can name. Autodiff removes it.
        Watch = "watch" (x: Any) -> Any, Harmless [View, KeepsOrder, KeepsShape, Cheap, NeverFolded, NeverMerged]
            |c| x;
        /// The operand. The reverse of a call of the function around it keeps only the arguments, and runs it again.
        /// With `again`, the function is such a second run. It is never inlined, or it would merge with the first.
        Checkpoint = "checkpoint" (x: Any) { again: bool } -> Any,
            Harmless [View, KeepsOrder, KeepsShape, Cheap, NeverFolded]
            |c| x;
    }

    // `numerics::blocks` and `interp/blocks.rs` define these, and each has a kernel of its own.
    whole_ops {
        /// Rows of GGUF's blocks, interleaved 16 at a time. Rows of zeros fill the last panel.
        BlockPanels = "block_panels" (blocks: Integers) { format: BlockFormat } -> Integers, Shapes []
            |c| c.panels_of(blocks, *format)?;

        /// Some rows of the weights in panels, as `f32`.
        BlockRows = "block_rows" (panels: Integers, rows: Integers) { format: BlockFormat } -> Floats, Positions []
            |c| c.block_rows(panels, rows, *format)?;

        /// Each row of `x`, quantised, times each row of the weights in panels.
        BlockMatmul = "block_matmul" (x: Floats, panels: Integers) { format: BlockFormat } -> Floats, Shapes []
            |c| c.block_product(x, panels, *format)?;

        /// Causal attention of the queries that stand at `position` and after, over one layer of a cache in pages.
        PagedAttention = "paged_attention" (queries: Floats, cache: Floats, layer: Index, position: Index) -> Floats,
            Positions [KeepsShape]
            |c| c.attended(queries, cache)?;
    }

    // `numerics::composite` defines these by simpler ops.
    composite_ops {
        /// The softmax along an axis.
        Softmax = "softmax" (x: Floats) { axis: usize } -> Floats, Harmless [KeepsShape]
            |c| c.axes(&[*axis], x.rank()).map(|()| x)?;
        /// The logarithm of `softmax`.
        LogSoftmax = "log_softmax" (x: Floats) { axis: usize } -> Floats, Harmless [KeepsShape]
            |c| c.axes(&[*axis], x.rank()).map(|()| x)?;
        /// The position of the first maximum. It drops the axis, which must not be empty.
        ArgMax = "argmax" (x: Any) { axis: usize } -> Positions, Shapes [Selects]
            |c| c.position_along(x, *axis)?;
        /// The position of the first minimum. It drops the axis, which must not be empty.
        ArgMin = "argmin" (x: Any) { axis: usize } -> Positions, Shapes [Selects]
            |c| c.position_along(x, *axis)?;
        /// The seed after this one, for a draw that was given none. It stays, so a module shows where it has such draws.
        NextSeed = "next_seed" (seed: Index) -> Index, Nothing [NeverFolded]
            |c| seed;
    }

    // `passes::differentiate` replaces these, so nothing computes them.
    transform_ops {
        /// The cotangents of some results of `watch`. The operands are so many outputs, a cotangent for each, and
        /// then those targets.
        Backward = "backward" (..values: Any) { outputs: usize } -> Several, Shapes [NeverFolded, NeverMerged]
            |c| c.pulled_back(values, *outputs)?;
        /// `x`, as a value that moves by `dx` for the `tangents` that names it.
        Perturb = "perturb" (x: Floats, dx: Floats) -> Floats, Harmless [KeepsShape, NeverFolded, NeverMerged]
            |c| c.same_type(x, dx).map(|_| x)?;
        /// The tangents of its first `outputs` operands. The others are results of `perturb` in the same region.
        Tangents = "tangents" (..values: Floats) { outputs: usize } -> Several, Harmless [NeverFolded, NeverMerged]
            |c| c.fits(*outputs <= values.len()).map(|()| &values[..*outputs])?;
        /// `rows` with one row replaced. A loop that writes every row so, at its index, asks to run as one batch.
        Collect = "collect" (rows: Any, row: Any, index: Index) -> Any,
            Positions [InPlace, KeepsShape, NeverFolded, NeverMerged]
            |c| c.same_type_but(rows, &c.with_axes(row, &[0], &[Some(1)])?, &[0]).map(|_| rows)?;
    }

    statement_ops {
        /// Makes the op that defines `x` run for the sake of its checks, even if nothing else needs `x`.
        Keep = "keep" (x: Any) -> Nothing, Harmless [NeverMerged]
            |c| ();
        /// Writes a line: `text[0]`, the first operand, `text[1]`, and so on.
        Print = "print" (..values: Any) { text: Vec<String> } -> Nothing, Harmless [Effect]
            |c| c.fits(text.len() == values.len() + 1)?;
        /// As `print`, without the end of the line.
        Write = "write" (..values: Any) { text: Vec<String> } -> Nothing, Harmless [Effect]
            |c| c.fits(text.len() == values.len() + 1)?;
        /// As `write`, to standard error. That it cannot be written is no failure.
        WriteError = "write_error" (..values: Any) { text: Vec<String> } -> Nothing, Harmless [Effect]
            |c| c.fits(text.len() == values.len() + 1)?;
        /// Writes a vector of `u8` as it is.
        WriteBytes = "write_bytes" (bytes: Any) -> Nothing, Harmless [Effect]
            |c| c.fits(bytes.dtype == DType::U8 && bytes.rank() == 1)?;
        /// Fails with `code` unless the condition holds. The message is put together as in `print`.
        Assert = "assert" (condition: Condition, ..values: Any) { code: Code, text: Vec<String> } -> Nothing,
            Harmless [Effect]
            |c| {
                c.fits(text.len() == values.len() + 1)?;
                c.require(code.0 != 0, Code::TYPE_MISMATCH, "0 is not an error code")?
            };
    }

    // The verifier has their rules, which rest on a callee or on regions, and `Control.td` their ODS.
    control_ops {
        /// Calls a function.
        Call = "call" (..values: Any) { callee: FuncId } -> Several, Anything [NeverFolded]
            |c| c.fits(false)?;
        /// Its first `outputs` operands, with a reverse rule for the next `inputs`. `rule` takes a cotangent for each
        /// output and then all the operands, and gives a cotangent for each input.
        CustomVjp = "custom_vjp" (..values: Any) { rule: FuncId, outputs: usize, inputs: usize } -> Several,
            Harmless [NeverFolded]
            |c| {
                c.fits(*outputs > 0 && outputs.saturating_add(*inputs) <= values.len())?;
                values[..outputs + inputs].iter().try_for_each(|ty| c.belongs(ty, Class::Floats))?;
                &values[..*outputs]
            };
        /// The results of one of two regions, which have no parameters.
        If = "if" (condition: Condition) -> Several, Nothing [NeverFolded]
            |c| c.fits(false)?;
        /// A loop with one region, from `(index, carried...)` to `carried...`. The index is an `i64`.
        For = "for" (start: Index, end: Index, ..initial: Any) -> Several, Nothing [NeverFolded]
            |c| c.fits(false)?;
        /// A loop with two regions: from `carried...` to a `bool`, and from `carried...` to `carried...`.
        While = "while" (..initial: Any) -> Several, Anything [NeverFolded]
            |c| c.fits(false)?;
    }
}
