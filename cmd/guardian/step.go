package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
)

// stepFlags describe one step on the command line.
type stepFlags struct {
	tool, file, hook string
	args             []string
	agent, cwd       string
}

const stepHelp = `An argument's value is read as JSON if it is JSON, and else as text: cents=900
is a number, and cents='"900"' is text. The file holds {"method": ..., "payload":
...}, a whole request envelope, or with --hook only a payload.`

func (s *stepFlags) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&s.tool, "tool", "", "call the tool of this `name`")
	f.StringArrayVar(&s.args, "arg", nil, "an argument of the call, as `KEY=VALUE`; repeat it for several")
	f.StringVar(&s.file, "file", "", "take any step from this JSON `file`, or - for standard input")
	f.StringVar(&s.hook, "hook", "", "the `hook` whose payload the file holds, such as userMessage")
	f.StringVar(&s.agent, "agent", "", "the agent's `id` (default: guardian-cli)")
	f.StringVar(&s.cwd, "cwd", "", "the agent's working `folder` (default: this one)")
}

func (s *stepFlags) message() (m acs.Message, err error) {
	switch {
	case s.file != "" && s.tool == "" && s.args == nil:
		m, err = s.fromFile()
	case s.tool != "" && s.file == "" && s.hook == "":
		m, err = s.fromArguments()
	default:
		err = errors.New("give the step either as --tool NAME with any --arg KEY=VALUE, or as --file FILE with any --hook")
	}
	if err != nil {
		return m, badInput(err)
	}
	here, _ := os.Getwd()
	given := func(name string) string { text, _ := m.Metadata[name].(string); return text }
	m.Metadata["agent_id"] = cmp.Or(s.agent, given("agent_id"), "guardian-cli")
	m.Metadata["cwd"] = cmp.Or(s.cwd, given("cwd"), given("workspace_path"), here)
	return m, nil
}

func (s *stepFlags) fromArguments() (acs.Message, error) {
	arguments := map[string]any{}
	for _, arg := range s.args {
		name, text, ok := strings.Cut(arg, "=")
		if _, repeated := arguments[name]; !ok || repeated {
			return acs.Message{}, fmt.Errorf("--arg %s: give each argument once, as KEY=VALUE", name)
		}
		if value, err := acs.Parse([]byte(text)); err == nil {
			arguments[name] = value
		} else {
			arguments[name] = acs.Quote(text)
		}
	}
	return acs.Message{Method: acs.ToolCallRequest.Method(), Payload: acs.ToolCall(s.tool, arguments), Metadata: map[string]any{}}, nil
}

func (s *stepFlags) fromFile() (acs.Message, error) {
	data, err := readInput(s.file)
	if err != nil {
		return acs.Message{}, err
	}
	step, err := acs.Parse(data)
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return acs.Message{}, fmt.Errorf("%s: %s", s.file, refusal.Data.Message)
	}
	method, payload, metadata := s.hook, step, acs.Value{}
	switch {
	case s.hook != "":
	case !step.Get("tool").IsZero() && !step.Get("arguments").IsZero():
		method = string(acs.ToolCallRequest)
	default:
		method = cmp.Or(step.Get("method").Text(), step.Get("hook").Text())
		payload = cmp.Or(step.Get("payload"), step.Get("params", "payload"))
		metadata = cmp.Or(step.Get("metadata"), step.Get("params", "metadata"))
	}
	if method == "" || payload.Kind() != acs.Object {
		return acs.Message{}, fmt.Errorf(`%s: write the step as {"method": "steps/userMessage", "payload": {...}}, or name its hook with --hook`, s.file)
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

// readInput reads a file of text, or standard input for "-".
func readInput(path string) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return bom.Trim(data), err
}

// printResult prints a decision for a person.
func printResult(result acs.Result) {
	if len(result.ReasonCodes) > 0 {
		say("%s [%s]", result.Decision, strings.Join(result.ReasonCodes, ", "))
	} else {
		say("%s", result.Decision)
	}
	if result.Reasoning != "" {
		say("  %s", result.Reasoning)
	}
	if result.Modifications != nil {
		modifications, _ := acs.Marshal(result.Modifications) // it came as JSON
		say("  %s", modifications)
	}
}

// exitFor returns errNo unless the step may go ahead.
func exitFor(decision acs.Decision) error {
	return verdict(decision == acs.Allow || decision == acs.Modify, nil)
}
