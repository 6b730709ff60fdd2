package connect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
)

// A Step describes one step as the command line does: as a tool with its arguments, or
// as a file.
type Step struct {
	Tool       string
	Args       []string // Args have the form KEY=VALUE.
	File, Hook string
	Agent, Cwd string
}

// ClientFor returns the message of a step, and a client that bears its agent's name.
func (t *Target) ClientFor(step *Step) (acs.Message, *acs.Client, error) {
	m, err := step.Message()
	if err != nil {
		return m, nil, err
	}
	client, err := t.Client()
	if err == nil {
		client.AgentID, _ = m.Metadata["agent_id"].(string)
	}
	return m, client, err
}

// OfferFor returns what a handshake must offer so that m can be sent.
func OfferFor(m acs.Message) (offer acs.ClientHello) {
	if _, version := acs.SplitMCP(m.Method); version != "" {
		offer.WrappedProtocols = []acs.WrappedProtocol{{Protocol: "MCP", Version: version}}
	}
	if !acs.HookOf(m.Method).Under(nil) {
		offer.Profiles = []string{acs.ProfileCore, acs.ProfileInspect, acs.ProfileInspectDynamic}
	}
	return offer
}

// Message returns the step with its agent and folder filled in.
func (s *Step) Message() (m acs.Message, err error) {
	switch {
	case s.File != "" && s.Tool == "" && s.Args == nil:
		m, err = s.ReadFile()
	case s.Tool != "" && s.File == "" && s.Hook == "":
		m, err = s.fromArguments()
	default:
		err = errors.New("give the step either as --tool NAME with any --arg KEY=VALUE, or as --file FILE with any --hook")
	}
	if err != nil {
		return m, input.Invalid(err)
	}
	here, _ := os.Getwd()
	given := func(name string) string { text, _ := m.Metadata[name].(string); return text }
	m.Metadata["agent_id"] = cmp.Or(s.Agent, given("agent_id"), "guardian-cli")
	m.Metadata["cwd"] = cmp.Or(s.Cwd, given("cwd"), given("workspace_path"), here)
	return m, nil
}

func (s *Step) fromArguments() (acs.Message, error) {
	arguments := map[string]any{}
	for _, arg := range s.Args {
		name, text, ok := strings.Cut(arg, "=")
		if _, repeated := arguments[name]; !ok || repeated {
			return acs.Message{}, fmt.Errorf("--arg %s: give each argument once, as KEY=VALUE", name)
		}
		value, _ := acs.Parse([]byte(text)) // what is not JSON is text
		arguments[name] = cmp.Or(value, acs.Quote(text))
	}
	payload := acs.ToolCall(s.Tool, arguments)
	return acs.Message{Method: acs.ToolCallRequest.Method(), Payload: payload, Metadata: map[string]any{}}, nil
}

// ReadFile returns the step as its file has it.
func (s *Step) ReadFile() (acs.Message, error) {
	data, err := input.ReadText(s.File, math.MaxInt64)
	if err != nil {
		return acs.Message{}, err
	}
	step, err := acs.Parse(data)
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return acs.Message{}, fmt.Errorf("%s: %s", s.File, refusal.Data.Message)
	}
	method, payload, metadata := s.Hook, step, acs.Value{}
	switch {
	case s.Hook != "":
	case !step.Get("tool").IsZero() && !step.Get("arguments").IsZero():
		method = string(acs.ToolCallRequest)
	default:
		method = cmp.Or(step.Get("method").Text(), step.Get("hook").Text())
		payload = cmp.Or(step.Get("payload"), step.Get("params", "payload"))
		metadata = cmp.Or(step.Get("metadata"), step.Get("params", "metadata"))
	}
	if method == "" || payload.Kind() != acs.Object {
		return acs.Message{}, fmt.Errorf(`%s: write the step as {"method": "steps/userMessage", "payload": {...}}, `+
			`or name its hook with --hook`, s.File)
	}
	if !strings.Contains(method, "/") {
		if hooks := acs.Hooks(); !slices.Contains(hooks, acs.Hook(method)) {
			return acs.Message{}, fmt.Errorf("there is no hook %q; %s", method, yamlfile.Suggest(method, hooks))
		}
		method = acs.Hook(method).Method()
	}
	m := acs.Message{Method: method, Payload: payload, Metadata: map[string]any{}}
	if metadata.Kind() == acs.Object {
		err = metadata.Decode(&m.Metadata)
	}
	return m, err
}
