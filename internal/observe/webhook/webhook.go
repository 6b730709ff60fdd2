// Package webhook announces new approvals to a URL, in a form that Slack's
// incoming webhooks accept, signed as Standard Webhooks describes.
//
// Its queue is in the store, so an announcement survives a restart and any
// replica may send it. It arrives at least once.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
)

const (
	// Interval is how often [Sender.Deliver] should be called.
	Interval = 500 * time.Millisecond
	timeout  = 4 * time.Second
	// longestPause bounds Retry-After, so that one wrong answer does not end announcements for good.
	longestPause = 24 * time.Hour
)

// A Sender delivers announcements. It is for one goroutine at a time.
type Sender struct {
	Store   *store.Store
	URL     string // URL is a secret, and is never logged.
	Secret  []byte
	Console string // Console is the address for a link, or "" for none.
	Now     func() time.Time

	pausedUntil time.Time // It holds even if the store could not be told.
}

// ParseSecret reads a secret as receivers' libraries do: "whsec_" and base64.
func ParseSecret(text string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), "whsec_")
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(secret) < 24 {
		return nil, errors.New("a webhook's secret must be whsec_ and 24 or more bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`")
	}
	return secret, nil
}

// backoff returns the wait before the next attempt. It doubles from just over the timeout
// up to five minutes.
func backoff(attempts int) time.Duration {
	return min((timeout+time.Second)<<min(attempts, 10), 5*time.Minute)
}

// Deliver sends what is due, and stops at the first failure. An approval is
// tried again for as long as it is pending. Nothing is sent while the receiver
// has asked this replica, or another, to wait.
func (s *Sender) Deliver(ctx context.Context) error {
	receiver := fmt.Sprintf("%x", sha256.Sum256([]byte(s.URL)))
	for !s.Now().Before(s.pausedUntil) {
		a, err := s.Store.Announcements.Next(ctx, receiver, s.Now(), backoff)
		if a == nil || err != nil {
			return err
		}
		if a.State == store.Pending {
			err = s.post(ctx, a)
		}
		if wait, ok := errors.AsType[retryAfter](err); ok {
			s.pausedUntil = s.Now().Add(time.Duration(wait))
			err = errors.Join(err, s.Store.Announcements.Pause(ctx, receiver, a.ID, s.pausedUntil))
		}
		if err != nil {
			return err
		}
		if err := s.Store.Announcements.Done(ctx, a.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sender) post(ctx context.Context, a *store.Approval) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := json.Marshal(s.message(a), jsontext.EscapeForHTML(true))
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("webhook-url is not a URL")
	}
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	timestamp := strconv.FormatInt(s.Now().Unix(), 10)
	mac := hmac.New(sha256.New, s.Secret)
	fmt.Fprintf(mac, "%s.%s.%s", a.ID, timestamp, body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", a.ID)
	req.Header.Set("Webhook-Timestamp", timestamp)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))

	// The transport follows no redirect, and leaves the URL out of its errors.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	if wait := s.pause(resp); wait > 0 {
		return fmt.Errorf("the receiver answered HTTP %d: %w", resp.StatusCode, retryAfter(wait))
	}
	return fmt.Errorf("the receiver answered HTTP %d", resp.StatusCode)
}

// A retryAfter is how long a receiver that refused a post wants to be left alone.
type retryAfter time.Duration

func (r retryAfter) Error() string {
	return fmt.Sprintf("nothing is sent to it for %v", time.Duration(r).Round(time.Second))
}

// pause reads Retry-After, which is a number of seconds or a date (RFC 9110, section
// 10.2.3). It returns 0 unless a refusal has that, or says that there were too many requests.
func (s *Sender) pause(refusal *http.Response) time.Duration {
	header := refusal.Header.Get("Retry-After")
	seconds, _ := strconv.ParseFloat(header, 64) // 0 if it is no number
	if date, err := http.ParseTime(header); err == nil {
		seconds = date.Sub(s.Now()).Seconds()
	}
	switch {
	case seconds > 0:
		return time.Duration(min(seconds, longestPause.Seconds()) * float64(time.Second))
	case refusal.StatusCode == http.StatusTooManyRequests:
		return backoff(0)
	}
	return 0
}

type message struct {
	Type string `json:"type"`
	// Text holds nothing of the agent's: Slack would make links and mentions of it.
	Text     string  `json:"text"`
	Blocks   []block `json:"blocks"`
	Approval summary `json:"approval"`
}

type block struct {
	Type string `json:"type"`
	Text text   `json:"text"`
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// A summary has no arguments. An approver reads those in the console.
type summary struct {
	ID        string    `json:"id"`
	SessionID string    `json:"session_id"`
	AgentID   string    `json:"agent_id"`
	Tool      string    `json:"tool"`
	Target    string    `json:"target,omitempty"`
	Reasoning string    `json:"reasoning"`
	ExpiresAt time.Time `json:"expires_at"`
	URL       string    `json:"url,omitempty"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (s *Sender) message(a *store.Approval) message {
	r := a.Receipt
	m := message{
		Type: "approval.requested",
		Text: "An agent is waiting for approval " + a.ID + ".",
		Approval: summary{
			ID: a.ID, SessionID: inert.Line(a.SessionID),
			AgentID: inert.Line(r.AgentID), Tool: inert.Line(r.Tool),
			// A pending approval keeps these unmasked, but only for the approver.
			Target: inert.Line(redact.Long(r.Target)), Reasoning: inert.Line(redact.Long(r.Reasoning)),
			ExpiresAt: a.ExpiresAt,
		},
	}
	if s.Console != "" {
		m.Approval.URL = strings.TrimSuffix(s.Console, "/") + "/approvals/" + url.PathEscape(a.ID)
		m.Text += " <" + slackEscaper.Replace(m.Approval.URL) + "|Review it>"
	}
	// A block holds 3,000 characters, and an escape takes up to five.
	details := fmt.Sprintf("Agent: %.80s\nTool: %.80s\nTarget: %.140s\nWhy: %.280s",
		m.Approval.AgentID, m.Approval.Tool, m.Approval.Target, m.Approval.Reasoning)
	m.Blocks = []block{
		{"section", text{"mrkdwn", m.Text}},
		{"section", text{"plain_text", slackEscaper.Replace(details)}},
	}
	return m
}
