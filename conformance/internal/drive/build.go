package drive

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the samples
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"
	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// Unmarshal reads YAML into types that are tagged for JSON.
func Unmarshal(text []byte, out any) error {
	var tree any
	if err := yaml.Unmarshal(text, &tree); err != nil {
		return err
	}
	value, err := acs.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(value.Bytes(), out, json.RejectUnknownMembers(true))
}

//go:embed samples.yaml
var samplesText []byte

var samples = sync.OnceValue(func() (byMethod map[string]acs.Value) {
	if err := Unmarshal(samplesText, &byMethod); err != nil {
		panic(err) // every test would show it
	}
	return byMethod
})

// A message is a request as it is sent.
type message struct {
	body    []byte
	request acs.Value // zero if the body is not JSON
	session *session
	key     Key
}

func (s *Step) method() string { return cmp.Or(s.Method, acs.ToolCallRequest.Method()) }

func (r *run) build(step *Step, s *session) (*message, error) {
	switch {
	case step.Resend != nil && r.sent[*step.Resend] == nil:
		return nil, NotRun(fmt.Sprintf("it resends step %d, which has sent nothing", *step.Resend))
	case step.Resend != nil:
		return r.sent[*step.Resend], nil
	case step.Text != "" || !step.Raw.IsZero():
		return &message{[]byte(step.Text + step.Raw.String()), step.Raw, s, s.key}, nil
	}

	request, err := s.key.sign(overwrite(r.envelope(step, s), r.fill(step.BeforeSigning, s)), step)
	if err != nil {
		return nil, err
	}
	request = overwrite(request, r.fill(step.AfterSigning, s).Rewrite(func(text string) string {
		if text == "$uuid" {
			return uuid.NewString()
		}
		return text
	}))
	text := request.String()
	for old, spelling := range step.Respell {
		if !strings.Contains(text, old) {
			return nil, fmt.Errorf("the case %s respells %s, which is not in its request", r.ID, old)
		}
		text = strings.Replace(text, old, spelling, 1)
	}
	return &message{[]byte(text), request, s, s.key}, nil
}

func (r *run) envelope(step *Step, s *session) acs.Value {
	requestID, id := r.label(step.RequestID), uuid.NewString()
	if r.SameIDs {
		id = requestID
	}
	offset := step.Offset + step.Windows*s.skewWindow().Seconds()
	when := time.UnixMilli(time.Now().UnixMilli() + int64(offset*1000))
	metadata := JSON(Object{"agent_id": r.agent(), "session_id": s.id})
	params := Object{
		"acs_version": acs.Version,
		"request_id":  requestID,
		"timestamp":   r.fill(acs.Quote(cmp.Or(step.Timestamp, timestamp(when))), s),
		"metadata":    merge(metadata, s.metadata, r.fill(step.Metadata, s)),
		"payload":     r.payload(step, s, requestID),
	}
	if step.Nonce != "" {
		nonce := uuid.MustParse(r.label(step.Nonce))
		params["nonce"] = base64.StdEncoding.EncodeToString(nonce[:])
	}
	return JSON(Object{"jsonrpc": "2.0", "id": id, "method": step.method(), "params": params})
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func (r *run) agent() string {
	return cmp.Or(r.Target.AgentID, r.Case.AgentID, "conformance-runner")
}

func (r *run) payload(step *Step, s *session, requestID string) acs.Value {
	payload := r.fill(step.Payload, s)
	if payload.IsZero() {
		payload = r.expand(cmp.Or(samples()[step.method()], JSON(Object{})), s)
		if step.Method == acs.MethodHello {
			payload = merge(payload, r.offer(), r.Hello)
		}
	}
	if step.Tool != "" {
		payload = put(payload, "/tool/name", acs.Quote(step.Tool))
	}
	if s.offer.Get("provenance_producer").Text() == "deterministic" && !step.Unlabelled {
		payload = withProvenance(payload, step.method(), requestID)
	}
	if agbom := payload.Get("agbom"); agbom.Get("agbom_hash").Text() == "${agbom_hash}" {
		payload = put(payload, "/agbom/agbom_hash", acs.Quote(digest(agbom.With("agbom_hash", acs.Value{}))))
	}
	return payload
}

func digest(v acs.Value) string { return fmt.Sprintf("%x", sha256.Sum256(v.Bytes())) }

// offer returns the part of the usual ClientHello that depends on the case.
func (r *run) offer() acs.Value {
	profiles := []string{acs.ProfileCore}
	if r.Profile == acs.ProfileInspectDynamic {
		profiles = append(profiles, acs.ProfileInspect)
	}
	profiles = slices.Compact(append(profiles, cmp.Or(r.Profile, acs.ProfileCore)))
	if r.demanding {
		profiles = allProfiles
	}

	inspects := slices.Contains(profiles, acs.ProfileInspect)
	methods := slices.DeleteFunc(slices.Sorted(maps.Keys(samples())), func(method string) bool {
		return method == acs.MethodHello || strings.HasPrefix(method, "agbom/") && !inspects
	})
	producer := "none"
	if r.labelled || r.Profile == profileProvenance {
		producer = "deterministic"
	}
	return JSON(Object{"methods_implemented": methods, "profiles_supported": profiles, "provenance_producer": producer})
}

const profileProvenance = "acs-provenance"

var allProfiles = []string{
	acs.ProfileCore, acs.ProfileTrace, acs.ProfileInspect, acs.ProfileInspectDynamic,
	profileProvenance, acs.ProfileCrypto, acs.ProfileAudit,
}

// label returns the UUID that a label stands for, or a new one for none.
func (r *run) label(name string) string {
	if name == "" || r.labels[name] == "" {
		r.labels[name] = uuid.NewString()
	}
	return r.labels[name]
}

// fill expands the variables in a case's text, unless the case is from another suite.
func (r *run) fill(v acs.Value, s *session) acs.Value {
	if r.Verbatim {
		return v
	}
	return r.expand(v, s)
}

func (r *run) expand(v acs.Value, s *session) acs.Value {
	return v.Rewrite(func(text string) string {
		if !strings.HasPrefix(text, "${") || !strings.HasSuffix(text, "}") {
			return text
		}
		switch name := text[2 : len(text)-1]; name {
		case "session":
			return s.id
		case "SESSION":
			return strings.ToUpper(s.id)
		case "start":
			return timestamp(r.start)
		case "head":
			return s.head
		case "agent":
			return r.agent()
		case "transport":
			return r.Link.Transport()
		case "other_transport":
			return map[string]string{"http": "stdio", "https": "stdio", "stdio": "http"}[r.Link.Transport()]
		case "agbom_hash":
			return text // until the document is complete
		default:
			return r.label(name)
		}
	})
}

// dataFields says where each method carries data, and of which origin (section 7).
var dataFields = map[string]struct {
	origin string
	paths  []string
}{
	"steps/userMessage":            {"user_input", []string{"/content/*"}},
	"steps/agentResponse":          {"agent_generated", []string{"/content/*"}},
	"steps/knowledgeRetrieval":     {"retrieved", []string{"/query", "/results/*"}},
	"steps/memoryContextRetrieval": {"retrieved", []string{"/query", "/results/*"}},
	"steps/memoryStore":            {"agent_generated", []string{"/content"}},
	"steps/toolCallRequest":        {"user_input", []string{"/arguments/*"}},
	"steps/toolCallResult":         {"tool_output", []string{"/outputs/*"}},
	"agbom/snapshot":               {"system", []string{"/agbom/components/*"}},
	"agbom/changed":                {"system", []string{"/diff/added/*"}},
}

// withProvenance labels each field that has no label yet.
func withProvenance(payload acs.Value, method, requestID string) acs.Value {
	member, fields := "/provenance", dataFields[method]
	if strings.HasPrefix(method, "agbom/") {
		member = "/registration_provenance"
	}
	for _, path := range fields.paths {
		for pointer, field := range match(payload, path) {
			if field.Kind() == acs.Object && at(field, member).IsZero() {
				label := Object{"provenance_id": requestID + pointer, "origin": fields.origin}
				payload = put(payload, pointer+member, JSON(label))
			}
		}
	}
	return payload
}
