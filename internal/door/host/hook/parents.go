package hook

import (
	"cmp"
	"slices"
	"strings"
)

// noteFork leaves a report of the sessions that a new one was forked from. A fork
// that a program made by copying a transcript first appears as a resumed session.
func (dir stateDir) noteFork(e *event) error {
	source, known := e.field("source"), e.id("parents")
	var r report
	switch {
	case e.kind != sessionStart:
		return nil
	case source == "fork":
		r.Fork = true
	case source == "resume" && dir.get(known) == "":
		r.Inherits = e.forkedFrom()
	}
	if !r.Fork && r.Inherits == nil {
		return nil
	}
	if err := dir.backlog(e.session).add(r); err != nil {
		return err
	}
	return dir.put(known, source)
}

// forkedFrom returns the other sessions whose messages the event's transcript holds.
func (e *event) forkedFrom() (parents []string) {
	for row := range e.transcript.rows(0, `"forkedFrom"`, `"requestSessionId"`, `"forked_from_id"`) {
		for _, parent := range []string{
			row.View.Get("forkedFrom", "sessionId").Text(),   // Claude Code's /branch, and its SDK
			row.View.Get("requestSessionId").Text(),          // its --fork-session
			row.View.Get("payload", "forked_from_id").Text(), // Codex
		} {
			if parent != "" && parent != e.session && !slices.Contains(parents, parent) {
				parents = append(parents, parent)
			}
		}
	}
	return parents
}

// A runningSubagent is one of Cursor's that has started and not stopped. Cursor
// gives it a conversation of its own, and no event says which. So a conversation
// that begins without a prompt counts as that of each subagent that is running in
// its workspace.
type runningSubagent struct {
	Parent string `json:"parent"`
	ID     string `json:"id"`
	Task   string `json:"task"` // a digest, for a stop that has no id
}

func (e *event) asRunning() runningSubagent {
	return runningSubagent{Parent: e.session, ID: e.field("subagent_id"), Task: e.id(e.subagent)}
}

func (dir stateDir) runningSubagents(e *event) noteSet[runningSubagent] {
	roots := slices.Sorted(e.raw.Get("workspace_roots").Strings())
	return noteSet[runningSubagent]{dir, derivedID("", append(roots, "running")...)}
}

// noParents is the note on a conversation that is known to be no subagent's.
const noParents = "\n"

// parents returns the conversations that the event's may be a subagent of, and
// whether that has been worked out yet.
func (dir stateDir) parents(e *event) (parents []string, known bool) {
	note := dir.get(e.id("parents"))
	return strings.FieldsFunc(note, func(r rune) bool { return r == '\n' }), note != ""
}

// noteCursorParents leaves a report of the parents of a subagent's conversation,
// when it first appears and whenever one of them may have resumed it.
func (dir stateDir) noteCursorParents(e *event) error {
	parents, known := dir.parents(e)
	if e.kind == sessionStart || known && len(parents) == 0 {
		return nil
	}
	running, err := dir.runningSubagents(e).list()
	if err != nil {
		return err
	}
	for name, s := range running {
		inheritedNote := e.id("inherited", name)
		related := slices.Contains(parents, s.Parent) || !known && e.kind != prompt
		if !related || s.Parent == e.session || dir.get(inheritedNote) != "" {
			continue
		}
		if err := dir.backlog(e.session).add(report{Inherits: []string{s.Parent}}); err != nil {
			return err
		}
		parents = append(parents, s.Parent)
		_ = dir.put(inheritedNote, s.Parent) // without it, the next event only inherits again
	}
	if !known {
		// Without it, the conversation may only be taken for a later subagent's.
		_ = dir.put(e.id("parents"), strings.Join(parents, "\n")+noParents)
	}
	return nil
}

// trackCursorSubagents keeps the list of running subagents, and passes what one
// has read on to its parents, which will hear of it in the subagent's report.
func (dir stateDir) trackCursorSubagents(e *event, v verdict) (err error) {
	switch e.kind {
	case subagentStart:
		if v.allows() {
			return dir.runningSubagents(e).add(e.asRunning())
		}
	case subagentStop, sessionEnd:
		err = dir.forgetSubagents(e)
	}
	if e.kind == result || e.kind == failedResult || e.kind == fileRead || e.kind == subagentStop {
		parents, _ := dir.parents(e)
		for _, parent := range parents {
			err = cmp.Or(err, dir.backlog(parent).add(report{Inherits: []string{e.session}}))
		}
	}
	return err
}

// forgetSubagents removes the subagent that has stopped, or all of a conversation that has ended.
func (dir stateDir) forgetSubagents(e *event) error {
	stopped, notes := e.asRunning(), dir.runningSubagents(e)
	running, err := notes.list()
	for name, s := range running {
		sameID := stopped.ID != "" && s.ID == stopped.ID
		sameTask := (stopped.ID == "" || s.ID == "") && s.Task == stopped.Task
		switch {
		case s.Parent != e.session:
		case e.kind == sessionEnd:
			notes.remove(name)
		case sameID || sameTask:
			notes.remove(name)
			return nil
		}
	}
	return err
}
