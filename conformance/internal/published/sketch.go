package published

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/pkg/acs"
)

// A scenario only sketches its requests. This file says which sketches the runner
// can put on the wire whole, so that no Guardian is judged on other traffic than
// the scenario means.

// anything stands in a shape for any value.
const anything = "*"

var (
	requestShape = drive.Object{
		"acs": anything, "method": anything, "params": anything, "metadata": anything,
		"request_id": anything, "nonce": anything, "timestamp": anything,
		"signature": drive.Object{"algorithm": acs.HMACSHA256, "key_id": anything, "value": anything},
	}

	budgetShape = drive.Object{"max_calls_per_turn": anything, "tool": anything}

	// envelopeShape is for a scenario that holds a real request.
	envelopeShape = drive.JSON(drive.Object{"jsonrpc": "2.0", "id": anything, "method": anything,
		"params": drive.Object{
			"acs_version": anything, "payload": anything, "metadata": anything, "request_id": anything,
			"nonce": anything, "timestamp": anything, "signature": requestShape["signature"],
		},
	})

	// situationShape has each member that can be staged, with the only value that can, or anything.
	situationShape = drive.JSON(drive.Object{
		"request":         requestShape,
		"steps":           []drive.Object{{"request": requestShape, "signature_state": anything}},
		"signature_state": anything,

		"guardian_clock":              anything,
		"skew_window_ms":              anything,
		"guardian_versions_supported": []string{acs.Version},

		"intent":               anything,
		"identity_chain_state": anything,
		// This one only says why the scenario expects its verdict.
		"authorization_for_this_action": anything,
		"observed_content": drive.Object{
			"attribution_state": "VALID", "origin": "retrieved", "trust": "untrusted",
			"source_id": anything, "text": anything,
		},

		"policy":                        drive.Object{"budget": budgetShape},
		"policy_verdict_before_mapping": drive.Object{"decision": anything, "reason": anything},
		"approver_capability":           anything,
		"approval": drive.Object{
			"state":      anything,
			"approver":   drive.Object{"id": anything, "type": "human"},
			"issued_for": drive.Object{"agent_id": anything, "tool": anything},
		},
	})
)

// checkShape returns a [drive.NotRun] that names a part of v for which shape has no place.
func checkShape(v, shape acs.Value, path string) error {
	if shape.Text() == anything || v == shape {
		return nil
	}
	if v.Kind() != shape.Kind() || v.Kind() != acs.Object && v.Kind() != acs.Array {
		return drive.NotRun(fmt.Sprintf("the runner cannot stage %s: %.80s", path, v))
	}
	for name, member := range v.Members() {
		if err := checkShape(member, shape.Get(name), path+"/"+name); err != nil {
			return err
		}
	}
	for _, elementShape := range shape.Elements() {
		for i, element := range v.Elements() {
			if err := checkShape(element, elementShape, fmt.Sprint(path, "/", i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOneKey refuses sketches that name several keys, since all are signed with one.
func checkOneKey(sketches []acs.Value) error {
	var keys []string
	for _, sketch := range sketches {
		if key := sketch.Get("request", "signature", "key_id"); !key.IsZero() {
			keys = append(keys, key.String())
		}
	}
	if len(slices.Compact(keys)) > 1 {
		return drive.NotRun("the runner cannot stage requests under several keys")
	}
	return nil
}

var withoutPatch = regexp.MustCompile(`^\d+\.\d+$`)

// wireVersion returns the acs_version for a sketch's version, which may leave out the patch number.
func wireVersion(version acs.Value) acs.Value {
	return version.Rewrite(func(s string) string { return withoutPatch.ReplaceAllString(s, "${0}.0") })
}

// date keeps a request's distance from the Guardian's clock, in units of the Guardian's
// own window. A situation without a clock happens at the time of its first request.
func (s *staging) date(step *drive.Step, timestamp acs.Value) error {
	if timestamp.IsZero() {
		return nil
	}
	sent, err := time.Parse(time.RFC3339, timestamp.Text())
	if err != nil {
		step.BeforeSigning = step.BeforeSigning.With("/params/timestamp", timestamp)
		return nil //nolint:nilerr // a malformed time is for the Guardian to refuse
	}
	if s.clock.IsZero() {
		s.clock = sent
	}
	window := cmp.Or(s.situation.Get("skew_window_ms").Float(), 300_000)
	step.Windows = float64(sent.Sub(s.clock).Milliseconds()) / window
	if s.situation.Get("guardian_clock").IsZero() && (step.Windows <= -1 || step.Windows >= 1) {
		return drive.NotRun("the runner cannot let more than a skew window pass between two requests")
	}
	return nil
}

func sessionLabel(request acs.Value) string {
	return "session " + request.Get("metadata", "session_id").Text()
}

// references returns the variables for the ids in some sketches, which get new values on the wire.
func references(sketches []acs.Value) map[string]string {
	variables := map[string]string{}
	for _, sketch := range sketches {
		request := sketch.Get("request")
		variables[request.Get("metadata", "session_id").Text()] = "${" + sessionLabel(request) + "}"
		variables[request.Get("request_id").Text()] = "${request " + request.Get("request_id").Text() + "}"
	}
	delete(variables, "")
	return variables
}

// refer has the members of v that hold a session's or a request's id name it as it is on the wire.
func (s *staging) refer(v acs.Value) acs.Value {
	for name, member := range v.Members() {
		isReference := strings.Contains(name, "session_id") || strings.Contains(name, "request_id")
		if variable, ok := s.variables[member.Text()]; ok && isReference {
			v = v.With(name, acs.Quote(variable))
		}
	}
	return v
}

// step puts the sketch of a request in the form of the wire.
func (s *staging) step(request acs.Value) drive.Step {
	step := drive.Step{
		Method:        strings.Replace(request.Get("method").Text(), "hooks/", "steps/", 1),
		Payload:       s.refer(request.Get("params")),
		Session:       sessionLabel(request),
		Nonce:         request.Get("nonce").Text(),
		Metadata:      s.refer(request.Get("metadata").With("session_id", acs.Value{})),
		BeforeSigning: acs.Value{}.With("/params/acs_version", wireVersion(request.Get("acs"))),
	}
	if id := request.Get("request_id").Text(); id != "" {
		step.RequestID = "request " + id
	}
	tool := step.Payload.Get("tool")
	if name := tool.Get("name"); name.Kind() == acs.String {
		tool = tool.With("name", acs.Quote(s.prefix+name.Text()))
		step.Payload = step.Payload.With("tool", tool)
	}
	// A sketch has the bare arguments of a call inside its tool.
	bare := cmp.Or(tool.Get("arguments"), drive.JSON(drive.Object{}))
	isCall := step.Method == acs.ToolCallRequest.Method()
	if isCall && tool.Kind() == acs.Object && step.Payload.Get("arguments").IsZero() {
		arguments := bare
		for name, value := range bare.Members() {
			arguments = arguments.With(name, acs.Value{}.With("value", value))
		}
		step.Payload = step.Payload.With("tool", tool.With("arguments", acs.Value{})).With("arguments", arguments)
	}
	return step
}
