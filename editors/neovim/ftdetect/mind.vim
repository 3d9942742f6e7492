autocmd BufRead,BufNewFile *.mind setfiletype mind
autocmd BufRead,BufNewFile *.mim setfiletype mim
