setlocal expandtab shiftwidth=4 smartindent
setlocal comments=s1:/*,mb:*,ex:*/,:///,://!,:// commentstring=//\ %s
let b:undo_ftplugin = "setlocal expandtab< shiftwidth< smartindent< comments< commentstring<"
