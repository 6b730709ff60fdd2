package auditchain

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/text/canon"
	"github.com/guardian/guardian/pkg/acs"
)

var (
	escaper   = strings.NewReplacer("\x00", "␀", "␀", "␛␀", "␛", "␛␛")
	unescaper = strings.NewReplacer("␛␛", "␛", "␛␀", "␀", "␀", "\x00")
)

// hasEscapes is false for nearly every receipt.
func hasEscapes(data []byte) bool {
	return bytes.Contains(data, []byte("␀")) || bytes.Contains(data, []byte("␛"))
}

// ParseReceipt reads a stored receipt alone. [Record.Read] adds its other parts.
func ParseReceipt(data []byte) (*Receipt, error) {
	receipt := new(Receipt)
	return receipt, receipt.unmarshal(data)
}

// unmarshal sets those members of r that data has.
func (r *Receipt) unmarshal(data []byte) error {
	if !hasEscapes(data) {
		return json.Unmarshal(data, r) // in a third of the time
	}
	value, err := acs.Parse(data)
	if err != nil {
		return err
	}
	return value.Rewrite(unescaper.Replace).Decode(r)
}

// marshal returns the stored form of r.
func (r *Receipt) marshal() ([]byte, error) {
	data, err := r.canonical()
	if err != nil {
		return nil, err
	}
	return escape(data)
}

// escape returns the stored form of canonical JSON.
func escape(data []byte) ([]byte, error) {
	if !hasEscapes(data) && !bytes.Contains(data, []byte(`\u0000`)) {
		return data, nil
	}
	value, err := acs.Parse(data)
	return value.Rewrite(escaper.Replace).Bytes(), err
}

// canonical returns what [acs.Marshal] would. A test holds it to that, so no field
// can be forgotten here.
func (r *Receipt) canonical() ([]byte, error) {
	o := canon.Begin(1152)
	o.Text("agent_id", r.AgentID)
	if !r.ApprovalExpires.IsZero() {
		addTime(&o, "approval_expires", r.ApprovalExpires)
	}
	o.Text("approval_id", r.ApprovalID)
	o.Text("approver", r.Approver)
	o.Hex("arguments_digest", r.ArgumentsDigest.Bytes())
	o.Text("call_id", r.CallID)
	o.Text("capability", r.Capability)
	o.Hex("chain_hash", r.ChainHash.Bytes())
	o.Hex("change_digest", r.ChangeDigest.Bytes())
	addList(&o, "charges", r.Charges)
	o.Text("cited_id", r.CitedID)
	o.Text("decision", string(r.Decision))
	o.Int("depth", int64(r.Depth))
	o.Hex("details_digest", r.DetailsDigest.Bytes())
	if !reflect.ValueOf(&r.Effect).Elem().IsZero() {
		add(&o, "effect", r.Effect)
	}
	o.Int("error_code", int64(r.ErrorCode))
	o.Text("exit_status", r.ExitStatus)
	addList(&o, "findings", r.Findings)
	o.Text("hook", string(r.Hook))
	o.Texts("idempotency_keys", r.IdempotencyKeys)
	addList(&o, "intent_extension", r.Extension)
	o.Text("key_id", r.KeyID)
	o.Required("kind", string(r.Kind))
	addList(&o, "labels", r.Labels)
	o.Text("method", r.Method)
	o.Hex("nonce_digest", r.NonceDigest.Bytes())
	o.Text("operation", r.Operation)
	o.Text("parent_session_id", r.ParentSessionID)
	o.Hex("payload_digest", r.PayloadDigest.Bytes())
	o.Raw("permit", r.Permit.canonical())
	o.Text("policy_version", r.PolicyVersion)
	o.Hex("previous", r.Previous.Bytes())
	o.Texts("reason_codes", r.ReasonCodes)
	o.Text("reasoning", r.Reasoning)
	o.Text("request_id", r.RequestID)
	addList(&o, "rules", r.Rules)
	o.Int("rules_evaluated", int64(r.RulesEvaluated))
	o.Raw("seq", strconv.FormatInt(r.Seq, 10))
	o.Required("session_id", r.SessionID)
	o.Text("shadow_decision", string(r.ShadowDecision))
	o.Bool("tainted", r.Tainted)
	o.Bool("taints", r.Taints)
	o.Text("target", r.Target)
	addTime(&o, "time", r.Time)
	o.Text("tool", r.Tool)
	o.Text("turn_id", r.TurnID)
	addList(&o, "untrusted", r.Untrusted)
	o.Hex("user_digest", r.UserDigest.Bytes())
	o.Text("user_id", r.UserID)
	return o.End()
}

// canonical returns "" for a Permit that says nothing.
func (p *Permit) canonical() string {
	o := canon.Begin(192)
	o.Hex("arguments_digest", p.ArgumentsDigest.Bytes())
	addList(&o, "keys", p.Keys)
	o.Bool("local", p.Local)
	addList(&o, "principals", p.Principals)
	o.Bool("repeatable", p.Repeatable)
	o.Bool("required", p.Required)
	if len(p.Targets) > 0 {
		o.Raw("targets", string(appendArray(make([]byte, 0, 192), p.Targets, func(to []byte, names []Hash) []byte {
			return appendArray(to, names, func(to []byte, name Hash) []byte {
				return append(hex.AppendEncode(append(to, '"'), name.Bytes()), '"')
			})
		})))
	}
	if data, _ := o.End(); len(data) > len("{}") { // hashes cannot fail
		return string(data)
	}
	return ""
}

func appendArray[T any](to []byte, elements []T, appendOne func([]byte, T) []byte) []byte {
	to = append(to, '[')
	for i, element := range elements {
		if i > 0 {
			to = append(to, ',')
		}
		to = appendOne(to, element)
	}
	return append(to, ']')
}

func add[T any](o *canon.Object, name string, member T) {
	value, err := acs.Marshal(member)
	o.Raw(name, value.String())
	o.Fail(err)
}

func addList[T any](o *canon.Object, name string, list []T) {
	if len(list) > 0 {
		add(o, name, list)
	}
}

func addTime(o *canon.Object, name string, t time.Time) {
	text, err := t.AppendText(make([]byte, 0, len(time.RFC3339Nano)))
	o.Text(name, string(text))
	o.Fail(err)
}
