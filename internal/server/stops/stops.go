// Package stops explains the steps that the local Guardian has stopped, and lifts its asks.
//
// It works on the data folder itself, so it needs no token and no running server. A server
// that does run finds a lift at the session's next step, as it finds another replica's record.
package stops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/consent"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/internal/text/wholefile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Folder is the data folder of the local Guardian.
type Folder struct {
	// Settings are those that it was last served with, unless they cannot be read.
	Settings *settings.Settings
	Store    *store.Store

	settingsErr error
}

// Open opens the data folder that config names. The caller closes its store.
func Open(ctx context.Context, config *settings.Settings) (Folder, error) {
	f := withSettings(ctx, config)
	err := f.open(ctx)
	return f, err
}

func withSettings(ctx context.Context, config *settings.Settings) Folder {
	folder := local.Folder(config.DataDir)
	if config.DatabaseURL != "" || !folder.HasSettings() {
		return Folder{Settings: config}
	}
	saved, err := folder.Settings(ctx)
	return Folder{Settings: cmp.Or(saved, config), settingsErr: err}
}

func (f *Folder) open(ctx context.Context) (err error) {
	f.Store, err = store.Open(ctx, f.Settings.Store())
	return err
}

// A Stop is a step that was asked about, deferred or denied. Its secrets are masked.
type Stop struct {
	// ID is that of the approval for an ask, and else that of the request.
	ID string `json:"id"`
	// Decision is ask also if the agent got a denial because its host cannot ask.
	Decision acs.Decision        `json:"decision"`
	State    store.ApprovalState `json:"state,omitempty"` // of an ask
	Time     time.Time           `json:"time"`

	Agent     string    `json:"agent_id"`
	SessionID string    `json:"session_id"`
	Dir       string    `json:"cwd,omitempty"`
	Hook      acs.Hook  `json:"hook"`
	Tool      string    `json:"tool,omitempty"`
	Arguments acs.Value `json:"arguments,omitzero"` // of a call, if its payload is stored
	Target    string    `json:"target,omitempty"`

	Rules       []string `json:"rules"` // those that stopped it, as POLICY/RULE
	ReasonCodes []string `json:"reason_codes"`
	Reason      string   `json:"reason"`
	Ways        []Way    `json:"ways_on"` // [Folder.Explain] fills these in.

	receipt *auditchain.Receipt
	params  acs.Value
	ask     *store.Approval // ask is nil unless a person can approve the step.
}

// ErrNone is the error of a data folder whose record has no stop.
var ErrNone = errors.New("this Guardian has stopped nothing")

// Find returns the stop with an id, or the latest one if that is empty.
func (f Folder) Find(ctx context.Context, id string) (*Stop, error) {
	r, err := f.findReceipt(ctx, strings.ToLower(strings.TrimSpace(id)))
	switch {
	case err != nil:
		return nil, err
	case r == nil && id == "":
		return nil, ErrNone
	case r == nil:
		return nil, fmt.Errorf("the Guardian of %s has no stop %.80q; run `guardian explain` for its latest, "+
			"or `guardian approvals` for a Guardian elsewhere", f.Settings.DataDir, id)
	}
	row, err := f.Store.Browser.Record(ctx, r.SessionID, r.Seq)
	if err != nil {
		return nil, err
	}
	params, _ := acs.Parse(row.Payload) // It may have been erased, or never stored.
	stop := newStop(r, params)
	if isAsk(r) {
		stop.ask, err = f.Store.Approval(ctx, r.ApprovalID, time.Now())
	}
	if stop.ask != nil {
		stop.ID, stop.Decision, stop.State = stop.ask.ID, acs.Ask, stop.ask.State
		stop.Reason = approval.RulesReasoning(stop.Reason, stop.ID)
	}
	return stop, err
}

func (f Folder) findReceipt(ctx context.Context, id string) (*auditchain.Receipt, error) {
	if id == "" {
		for b, err := range f.Store.Browser.Latest(ctx, store.Newest, time.Time{}) {
			if err != nil || isStop(b.Receipt) {
				return b.Receipt, err
			}
		}
		return nil, nil
	}
	asked, err := f.Store.Approval(ctx, id, time.Now())
	if err != nil {
		return nil, err
	}
	if asked != nil {
		return asked.Receipt, nil
	}
	// An agent chooses its request ids, so it can use one in several sessions.
	const maxSessions = 16
	found, err := f.Store.FindAnywhere(ctx, id, maxSessions)
	found = slices.DeleteFunc(found, func(r *auditchain.Receipt) bool { return !isStop(r) })
	if len(found) > 1 {
		return nil, fmt.Errorf("several sessions have a stop %q; look for it in the console", id)
	}
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

func isStop(r *auditchain.Receipt) bool {
	return r.Kind == auditchain.KindStep && !step.GoesAhead(r.Decision)
}

// isAsk reports whether a stopped call waited for an approval, whatever its client was told.
func isAsk(r *auditchain.Receipt) bool {
	has := func(code string) bool { return slices.Contains(r.ReasonCodes, code) }
	clientUnable := has("approver_unavailable") || has("modify_unsupported") && !has(consent.Code)
	return r.Hook == acs.ToolCallRequest && r.ApprovalID != "" && (r.Decision == acs.Ask || clientUnable)
}

func newStop(r *auditchain.Receipt, params acs.Value) *Stop {
	stop := &Stop{
		ID:          r.RequestID,
		Decision:    r.Decision,
		Time:        r.Time,
		Agent:       r.AgentID,
		SessionID:   r.SessionID,
		Dir:         secret.Mask(params.Get("metadata", "cwd").Text()),
		Hook:        r.Hook,
		Tool:        r.Tool,
		Target:      secret.Mask(r.Target),
		ReasonCodes: r.ReasonCodes,
		Reason:      secret.Mask(r.Reasoning),
		receipt:     r,
		params:      params,
	}
	for _, rule := range r.Rules {
		lost := r.Decision == acs.Deny && !isAsk(r) && rule.Decision != acs.Deny
		if !rule.Shadow && !lost && !step.GoesAhead(rule.Decision) {
			stop.Rules = append(stop.Rules, rule.Name())
		}
	}
	if r.Hook == acs.ToolCallRequest {
		var arguments acs.Value
		for name, argument := range params.Get("payload", "arguments").Members() {
			arguments = arguments.With(name, argument.Get("value"))
		}
		wrapped := params.Get("payload", "params", "arguments")
		stop.Arguments = redact.MaskSecrets(cmp.Or(arguments, wrapped))
	}
	return stop
}

// Explain returns a stop with the ways on, and makes it the one that [Folder.Shown] returns.
func (f Folder) Explain(ctx context.Context, id string) (*Stop, error) {
	stop, err := f.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	stop.Ways = f.ways(ctx, stop)
	if f.isShared() {
		return stop, nil
	}
	if err := wholefile.Write(f.shownFile(), []byte(stop.ID+"\n"), 0o600, os.Rename); err != nil {
		return nil, fmt.Errorf("noting which stop was shown: %w", err)
	}
	return stop, nil
}

// Shown returns the id of the stop that was last explained. The latest stop will not do in its
// place, because the agent can make another at any time.
func (f Folder) Shown() (string, error) {
	data, err := os.ReadFile(f.shownFile())
	id := strings.TrimSpace(string(data))
	if errors.Is(err, fs.ErrNotExist) || err == nil && id == "" {
		return "", input.Errorf("say which ask to lift: give its id, or run `guardian explain` first")
	}
	return id, err
}

func (f Folder) shownFile() string { return filepath.Join(f.Settings.DataDir, "explained") }

func (f Folder) isShared() bool { return f.Settings.DatabaseURL != "" }
