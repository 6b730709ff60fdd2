package hook

import (
	"cmp"
	"fmt"
	"strings"
)

// noteSchedules remembers the prompts that Claude Code's agent schedules, and marks
// one that comes back as the agent's. The host may send it with no source, just as
// it sends the user's.
func (f folder) noteSchedules(e *event) (err error) {
	switch {
	case e.kind == prompt && e.field("source") == "":
		scheduled := f.get(scheduleNote(e.session, e.text)) + f.get(scheduleNote(e.cwd, e.text))
		e.relayed = e.relayed || scheduled != ""
	case e.kind == call && (e.tool == "CronCreate" || e.tool == "ScheduleWakeup"):
		scope := e.session
		if e.input.View.Get("durable").String() == "true" {
			scope = e.cwd // it may fire in any session of the project
		}
		return f.put(scheduleNote(scope, e.input.View.Get("prompt").Text()), e.tool)
	case e.kind == stop:
		// This list also has the schedules that came from another session.
		for _, cron := range e.raw.Get("session_crons").Elements() {
			err = cmp.Or(err, f.put(scheduleNote(e.session, cron.Get("prompt").Text()), e.name))
		}
	}
	return err
}

// scheduleNote names a prompt by its start, since the host's list cuts long ones.
func scheduleNote(scope, text string) string {
	return derivedID(scope, "scheduled", fmt.Sprintf("%.200s", strings.TrimSpace(text)))
}
