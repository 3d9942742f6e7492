// Starts `mindc lsp`. Only the user's settings can name the program, never those of a folder.

const os = require("os");
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = (context) => {
    const command = workspace.getConfiguration("mind").get("compiler");
    const fileEvents = workspace.createFileSystemWatcher("**/*.{mind,mim,mlir,onnx,gguf,ir,mic,mic3}");
    context.subscriptions.push(fileEvents);
    const documentSelector = ["mind", "mim"].flatMap((language) => [
        { language, scheme: "file" },
        { language, scheme: "untitled" },
    ]);
    // Started in the opened folder, a relative name could find a program of that folder.
    const server = { command, args: ["lsp"], options: { cwd: os.homedir() } };
    client = new LanguageClient("mind", "MIND", server, { documentSelector, synchronize: { fileEvents } });
    return client.start();
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);
