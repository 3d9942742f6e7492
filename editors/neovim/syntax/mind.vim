if exists("b:current_syntax")
    finish
endif

syntax match mindFunction /\<\K\k*\ze(/
syntax keyword mindKeyword as assert break const continue else fn for if import in let mut pub return struct while
" These are names in other places.
syntax match mindKeyword /\<\%(enum\|type\|use\|diff\)\ze\s\+\%(\%(as\|in\)\>\)\@!\K/
syntax match mindKeyword /\<loop\ze\s*{/
syntax match mindKeyword /\<match\ze\s\+\%(\%(as\|in\)\>\)\@!\%(\k\|["(!\[]\|-\S\)/
syntax keyword mindType f16 bf16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 bool
syntax match mindType /\<\u\k*\l\k*\>\|\<tensor\ze[<\[]/
syntax keyword mindConstant true false None
syntax match mindNumber /\<\d\w*\%(\.\%(\.\|\K\)\@!\w*\)\=\%([eE]\@1<=[+-]\d\w*\)\=/
syntax match mindEscape /\\\%(x\x\x\|u{\x\+}\|.\)/ contained
syntax region mindString start=/"/ end=/"/ end=/$/ contains=mindEscape
syntax match mindAttribute /#!\=\[[^]]*\]/
syntax match mindComment "//.*" contains=@Spell
syntax region mindBlockComment start="/\*" end="\*/" contains=mindBlockComment,@Spell
syntax sync fromstart

highlight default link mindKeyword Keyword
highlight default link mindFunction Function
highlight default link mindType Type
highlight default link mindConstant Constant
highlight default link mindNumber Number
highlight default link mindString String
highlight default link mindEscape SpecialChar
highlight default link mindAttribute PreProc
highlight default link mindComment Comment
highlight default link mindBlockComment Comment

let b:current_syntax = "mind"
