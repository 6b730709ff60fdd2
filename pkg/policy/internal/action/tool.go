package action

import (
	"strings"

	"github.com/guardian/guardian/pkg/internal/vocab"
)

// A tool is what we know of a tool from its name.
type tool struct {
	capability string
	access     Access // to the paths it is given
	extent     extent
	kind       toolKind
}

type toolKind int

const (
	shellTool toolKind = iota + 1
	powerShellTool
	stdinTool  // types into a running process
	patchTool  // takes apply_patch text
	editorTool // its "command" is a verb such as view or create
	searchTool // looks below the working directory unless told otherwise
	globTool   // does that too, and its pattern is a path
	copyTool
	moveTool
	codeTool // runs code in a language other than the shell's
)

// knownTools holds the tools of common hosts and MCP servers, by the letters
// of their names in lower case.
var knownTools = byName(map[string]tool{
	`bash sh zsh shell local_shell shell_command exec exec_command execute_command execute_bash run_command
		run_shell_command run_terminal_cmd run_in_terminal terminal unified_exec`: {capability: capExecute, kind: shellTool},
	"powershell pwsh": {capability: capExecute, kind: powerShellTool},
	"write_stdin":     {capability: capExecute, kind: stdinTool},

	`read read_file read_text_file read_media_file read_multiple_files read_many_files view_image notebook_read
		get_file_info ls list_dir list_directory list_directory_with_sizes`: {capability: capRead},
	"glob find": {capability: capRead, extent: wholeTree, kind: globTool},
	"grep grep_files search_files directory_tree": {capability: capRead, extent: wholeTree, kind: searchTool},

	`write write_file create_file edit edit_file multi_edit notebook_edit str_replace search_replace
		create_directory`: {capability: capWrite, access: Write},
	"apply_patch": {capability: capWrite, access: Write, kind: patchTool},
	`str_replace_editor str_replace_based_edit_tool
		text_editor`: {capability: capWrite, access: Write, kind: editorTool},
	"move_file":          {capability: capWrite, access: Write, extent: wholeTree, kind: moveTool},
	"delete delete_file": {capability: capDelete, access: Delete},

	"web_fetch web_search fetch":            {capability: capEgress},
	"task agent spawn_agent sessions_spawn": {capability: capSpawn},
})

// verbs tells from one word of its name what any other tool does with its
// arguments. The first row that has one of the words wins.
var verbs = []struct {
	words set
	tool  tool
}{
	{setOf("move mv rename"), tool{access: Write, extent: wholeTree, kind: moveTool}},
	{setOf("copy cp"), tool{access: Write, extent: wholeTree, kind: copyTool}},
	{setOf("delete remove rm rmdir unlink erase trash wipe purge destroy"), tool{access: Delete}},
	{setOf(`write edit create save append update patch replace insert put mkdir touch chmod truncate modify overwrite
		download export`), tool{access: Write}},
	{setOf("exec execute run eval evaluate python javascript js repl interpreter"), tool{kind: codeTool}},
}

func byName(table map[string]tool) map[string]tool {
	tools := map[string]tool{}
	for names, t := range table {
		for name := range strings.FieldsSeq(names) {
			tools[strings.ReplaceAll(name, "_", "")] = t
		}
	}
	return tools
}

// identify returns what the name of a tool says about it.
func identify(name string) tool {
	words := toolWords(name)
	if t, ok := knownTools[strings.Join(words, "")]; ok {
		return t
	}
	for _, row := range verbs {
		if hasAny(words, row.words) {
			return row.tool
		}
	}
	return tool{}
}

// toolWords returns the words of a tool's name, without the server that hosts put before an MCP
// tool, as in mcp__fs__read_file and MCP:read_file.
func toolWords(name string) []string {
	if i := strings.LastIndex(name, "__"); i >= 0 {
		name = name[i+2:]
	}
	return splitName(name[strings.LastIndexAny(name, ":/")+1:])
}

// splitName returns the lower-case words of a name. Of a long one it reads only the end.
func splitName(name string) []string { return vocab.Split(name[max(0, len(name)-256):]) }

// lettersOf returns the words of a name with nothing between them.
func lettersOf(name string) string { return strings.Join(splitName(name), "") }
