package history

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/text/bom"
)

// maxLine is the length of the longest event that a hook reads.
const maxLine = 64 << 20

var (
	errNoMessages = errors.New("it holds no message of a Claude Code session")
	errLongLine   = errors.New("it has a line of more than 64 MiB, and is read only up to there")
)

// lenient accepts the half characters that Claude Code leaves where it cuts a text.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A row is a line of a transcript.
type row struct {
	Type      string    `json:"type"`
	Subtype   string    `json:"subtype"`
	UUID      string    `json:"uuid"`
	Time      time.Time `json:"timestamp"`
	SessionID string    `json:"sessionId"`
	AgentID   string    `json:"agentId"`
	Cwd       string    `json:"cwd"`

	IsSidechain bool `json:"isSidechain"`
	// IsMeta and IsCompactSummary mark text that the host wrote in the user's place.
	IsMeta           bool `json:"isMeta"`
	IsCompactSummary bool `json:"isCompactSummary"`

	Message struct {
		Content content `json:"content"`
	} `json:"message"`
	// ToolUseResult is a call's output as hooks get it.
	ToolUseResult jsontext.Value `json:"toolUseResult"`

	// Data wraps a subagent's row, if its type is agent_progress.
	Data struct {
		Type    string         `json:"type"`
		AgentID string         `json:"agentId"`
		Message jsontext.Value `json:"message"`
	} `json:"data"`
	// Attachment holds what the user typed during a turn, if its type is queued_command.
	Attachment struct {
		Type   string  `json:"type"`
		Prompt content `json:"prompt"`
	} `json:"attachment"`

	file string
	line int
}

// A block is a part of a message: a text, a call or a result.
type block struct {
	Type string `json:"type"`
	Text string `json:"text"`

	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`

	ToolUseID string         `json:"tool_use_id"`
	Content   jsontext.Value `json:"content"`
	IsError   bool           `json:"is_error"`
}

// content is a list of blocks, which a transcript may shorten to a string.
type content []block

func (c *content) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return json.UnmarshalDecode(d, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.UnmarshalDecode(d, &(*c)[0].Text)
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// readRows yields the rows that hooks would have heard of, and counts the lines
// that are cut or in another format.
func readRows(from io.Reader, yield func(*row) bool) (badLines int, err error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bom.Trim(lines.Bytes()))
		if len(line) == 0 {
			continue
		}
		r, err := parseRow(line)
		if err != nil || r.Type == "" {
			badLines++
			continue
		}
		r.line = number
		isMessage := r.Type == "user" || r.Type == "assistant" || r.Subtype == "compact_boundary"
		if isMessage && r.SessionID != "" && !yield(r) {
			break
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return badLines, errLongLine
	}
	return badLines, lines.Err()
}

// parseRow reads a line, and unwraps the message that it may carry.
func parseRow(line []byte) (*row, error) {
	r := new(row)
	err := json.Unmarshal(line, r, lenient)
	switch {
	case err != nil:
	case r.Data.Type == "agent_progress":
		r = &row{SessionID: r.SessionID, Cwd: r.Cwd, Time: r.Time, AgentID: r.Data.AgentID, Data: r.Data}
		err = json.Unmarshal(r.Data.Message, r, lenient)
		r.Data.Message = nil
	case r.Attachment.Type == "queued_command":
		r.Type, r.Message.Content = "user", r.Attachment.Prompt
	case r.IsSidechain:
		r.AgentID = cmp.Or(r.AgentID, "sidechain") // early versions gave subagents no id
	}
	return r, err
}
