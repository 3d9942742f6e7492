-- Edits case.mind as a user would, and prints what the editor then shows.

local PATIENCE = 60000

local function say(what, text)
    io.stdout:write(what .. ": " .. text .. "\n")
end

local function wait_for(what, condition)
    assert(vim.wait(PATIENCE, condition, 10), "there is no " .. what)
end

local function show_error(code)
    local function first()
        return vim.diagnostic.get(0)[1] or {}
    end
    wait_for(code, function() return first().code == code end)
    say("error", ("%d:%d %s"):format(first().lnum + 1, first().col + 1, code))
end

local function ask(method, params)
    params = params or vim.lsp.util.make_position_params(0, "utf-16")
    local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, PATIENCE))
    return answer.result
end

local function edit()
    show_error("E1002")
    vim.api.nvim_buf_set_lines(0, 1, 2, true, { "  let größe=zeros( [2,3] ); /**/ silu(größ)" })
    show_error("E2002")
    vim.cmd("normal! 2G$ie")
    wait_for("end of the errors", function() return #vim.diagnostic.get(0) == 0 end)
    say("errors", #vim.diagnostic.get(0))

    say("hover", vim.split(ask("hover").contents.value, "\n")[2])
    local all = { start = { line = 0, character = 0 }, ["end"] = { line = 3, character = 0 } }
    local document = vim.lsp.util.make_text_document_params(0)
    say("hint", ask("inlayHint", { textDocument = document, range = all })[1].label)
    say("completion", ask("completion")[1].label)
    say("colour", vim.fn.synIDattr(vim.fn.synID(1, 1, true), "name"))

    vim.cmd([[silent s#/\*\*/##]])
    local format = vim.lsp.buf.format or function() vim.lsp.buf.formatting_sync(nil, PATIENCE) end
    format({ timeout_ms = PATIENCE })
    vim.cmd("silent write")

    vim.fn.search("silu")
    vim.lsp.buf.definition()
    wait_for("jump", function() return vim.fn.expand("%:t") ~= "case.mind" end)
    say("definition", vim.fn.expand("%:t") .. " " .. vim.api.nvim_get_current_line():match("^[^(]*"))
end

local succeeded, why = pcall(edit)
if not succeeded then
    io.stderr:write(why .. "\n")
end
vim.cmd(succeeded and "qall!" or "cquit")
