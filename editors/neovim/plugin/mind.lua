-- Starts one `mindc lsp` for all MIND and Mim buffers. `vim.g.mindc` may name the program.

local client

local function start(buffer)
    local config = { name = "mindc", cmd = { vim.g.mindc or "mindc", "lsp" }, root_dir = vim.fn.getcwd() }
    if vim.lsp.start then
        vim.lsp.start(config, { bufnr = buffer, reuse_client = function(other) return other.name == config.name end })
        return
    end
    -- Neovim 0.7, which Debian 12 has.
    client = client and vim.lsp.get_client_by_id(client) and client or vim.lsp.start_client(config)
    if client then
        vim.lsp.buf_attach_client(buffer, client)
        vim.bo[buffer].omnifunc = "v:lua.vim.lsp.omnifunc"
        vim.bo[buffer].tagfunc = "v:lua.vim.lsp.tagfunc"
    end
end

vim.api.nvim_create_autocmd("FileType", {
    group = vim.api.nvim_create_augroup("mindc", {}),
    pattern = { "mind", "mim" },
    callback = function(event)
        -- The window of a hover has this file type too.
        if vim.bo[event.buf].buftype ~= "" then
            return
        end
        start(event.buf)
        if vim.lsp.inlay_hint then
            vim.lsp.inlay_hint.enable(true, { bufnr = event.buf })
        end
    end,
})
