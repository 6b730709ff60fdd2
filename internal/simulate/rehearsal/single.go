package rehearsal

import (
	"bytes"
	"context"
	"math"
	"strconv"

	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

// SendAlone has a message decided as the only step of a session.
func (s *Stage) SendAlone(ctx context.Context, sessionID string, m acs.Message) (*Outcome, error) {
	step := Step{SessionID: sessionID, Message: m}
	if err := s.Hello(ctx, step, "none"); err != nil {
		return nil, err
	}
	return s.Send(ctx, step)
}

// SendCommands has each shell command in a JSON Lines file decided in a session of its
// own, and gives visit the line's number, the command and the result.
func (s *Stage) SendCommands(ctx context.Context, path string, visit func(int, string, acs.Result)) error {
	data, err := input.ReadText(path, math.MaxInt64)
	if err != nil {
		return err
	}
	for i, text := range bytes.Split(data, []byte("\n")) {
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		line, _ := acs.Parse(text)
		command := line.Get("command").Text()
		if command == "" {
			return input.Errorf(`%s:%d: the line must be {"command": "..."}`, path, i+1)
		}
		o, err := s.SendAlone(ctx, strconv.Itoa(i), acs.Message{
			Method:   acs.ToolCallRequest.Method(),
			Payload:  acs.ToolCall("Bash", map[string]any{"command": command}),
			Metadata: map[string]any{"cwd": line.Get("cwd").Text()},
		})
		if err != nil {
			return err
		}
		visit(i+1, command, o.Result)
	}
	return nil
}
