package action

import "regexp"

// claudeTools reads the calls of those of Claude Code's own tools whose
// arguments would mislead the general rules. The names are exact: an MCP tool
// that is called Workflow may mean something else by "script".
var claudeTools = map[string]func(*reader, map[string]any){
	// Its script is JavaScript that can only start agents, and each of their
	// calls is judged by itself.
	"Workflow": func(r *reader, args map[string]any) {
		r.capability = capSpawn
		r.describe(Description{Paths: map[string]Access{"scriptPath": Read}}, args)
	},

	// These keep what they are given on the vendor's servers.
	"Artifact": func(r *reader, args map[string]any) {
		r.capability = capEgress
		uploads := map[string]Access{"file_path": Read, "file_paths": Read}
		r.describe(Description{Paths: uploads, URLs: []string{"url"}}, args)
		r.extent = wholeTree
		r.describe(Description{Paths: map[string]Access{"out_dir": Write}}, args)
	},
	"Projects": func(r *reader, args map[string]any) {
		r.capability = capEgress // its "path" names a document there, not a file here
		r.describe(Description{Paths: map[string]Access{"local_path": Read}}, args)
	},
	"RemoteTrigger":    sendsArguments,
	"PushNotification": sendsArguments,

	"EnterWorktree": func(r *reader, args map[string]any) {
		if args["path"] == nil {
			r.capability = capWrite // it makes a new one
		}
		r.object(args)
	},
	"ExitWorktree": func(r *reader, args map[string]any) {
		if args["action"] != "keep" {
			r.capability = capDelete
		}
	},
	"CronCreate": func(r *reader, args map[string]any) {
		if args["durable"] == true {
			r.path(".claude/scheduled_tasks.json", Write)
		}
	},
}

// sendsArguments reads a call that sends its arguments off the machine, and
// does nothing with them here.
func sendsArguments(r *reader, _ map[string]any) { r.capability = capEgress }

// allowedDomains records the hosts that a command asks its sandbox to open. A
// search has an argument of that name too, which only filters its results.
func (r *reader) allowedDomains(args map[string]any) {
	if r.ran {
		r.describe(Description{URLs: []string{"allowed_domains"}}, args)
	}
}

// globInList matches one pattern of Grep's "glob", in which spaces, and commas
// outside braces, separate patterns.
var globInList = regexp.MustCompile(`(?:\{[^\s{}]*\}|[^\s,])+`)
