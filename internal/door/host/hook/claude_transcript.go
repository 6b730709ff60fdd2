package hook

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

func shownByClaude(c *openCall) []acs.Document {
	switch c.Awaits {
	case awaitedEnd:
		return shownEnd(c)
	case awaitedFiles:
		return shownFiles(c)
	}
	return shownSkill(c)
}

// shownFiles finds the files that a prompt has attached with @.
func shownFiles(c *openCall) (files []acs.Document) {
	for row, end := range c.Transcript.rows(c.Offset, `"filename"`) {
		content := row.Get("attachment", "content")
		if row.View.Get("attachment", "type").Text() == "file" && !content.View.IsZero() {
			files, c.Offset = append(files, content), end
		}
	}
	return files
}

// shownEnd finds what became of an asked call that has had no result. No hook fires
// if the user declines it, nor if they confirm it and then stop it while it runs.
// Either way it has no output.
func shownEnd(c *openCall) []acs.Document {
	neverRan := []string{"not_started", "refused", "stopped_before_run"}
	for row := range c.Transcript.rows(c.Offset, `"toolCallEnded"`, `"permissionDecision"`) {
		ended := row.View.Get("toolCallEnded").Text()
		rejected := row.View.Get("permissionDecision", "decision").Text() == "reject"
		for _, block := range row.View.Get("message", "content").Elements() {
			switch {
			case block.Get("tool_use_id").Text() != c.HostID:
			case slices.Contains(neverRan, ended) || ended == "" && rejected:
				c.Status = "blocked"
			case ended != "":
				c.Status = "failure"
			}
		}
	}
	if c.Status == "" {
		return nil
	}
	return []acs.Document{{}}
}

// shownSkill finds the text of a skill in the transcript, where the output of each
// of its shell lines stands in that line's place.
func shownSkill(c *openCall) []acs.Document {
	// The id starts with that of the Skill call, if the user did not type the skill's name.
	skillCall, _, _ := strings.Cut(c.HostID, ":")
	for row := range c.Transcript.rows(c.Offset, `"turnCompanion"`) {
		source := row.View.Get("sourceToolUseID").Text()
		typed := source == "" && strings.Contains(c.HostID, ":inner:") && row.View.Get("promptId").Text() == c.Turn
		content := row.Get("message", "content")
		isSkill := row.View.Get("turnCompanion").String() == "true" && content.View.Kind() == acs.Array
		if isSkill && (typed || source != "" && source == skillCall) {
			c.Status = "success"
			text := strings.Join(slices.Collect(content.View.Strings()), "\n")
			return []acs.Document{acs.Quote(text).Document()}
		}
	}
	return nil
}
