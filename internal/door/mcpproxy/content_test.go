//go:build unix

package mcpproxy

import (
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// result has the server answer a call to the tool "read", and returns what the client gets.
func (b *bench) result(result string, want ...string) string {
	b.client.t.Helper()
	b.call(1, "read")
	b.server.hear(`"read"`)
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":%s}`, result)
	return b.client.hear(want...)
}

func (b *bench) callWith(tool, arguments string) {
	b.client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
}

func TestNullIsAbsent(t *testing.T) {
	b := newBench(t)
	b.client.say(`{"jsonrpc":"2.0","method":"notifications/initialized","params":null}`)
	b.server.hear("initialized")
	b.client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":null}`)
	b.serveList("")
	b.client.hear(`"tools"`)
	b.callWith("wipe", "null")
	b.client.hear("Wiping is not allowed.")
	b.callWith("list", "null")
	b.server.hear(`"arguments":{"limit":10}`)
}

func TestHalfASurrogatePairArrivesAsItIsJudged(t *testing.T) {
	b := newBench(t)
	b.list("")
	b.callWith("read", `{"q":"cut \ud83d"}`)
	b.server.hear(`"q":"cut �"`)
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"text":"TKN-1 \ud83d"},{"text":"done \ud83d"}]}}`)
	b.client.hear(`"[REDACTED] �"`, `"done �"`)
}

func TestBigIntegersArriveDigitForDigit(t *testing.T) {
	b := newBench(t)
	b.list(`{"tools":[{"name":"post","inputSchema":{"maximum":9223372036854775807}}]}`)
	b.callWith("post", `{"channel":1234567890123456780}`)
	b.client.hear("closed-channel")
	b.callWith("post", `{"channel":1234567890123456781,"note":{"by":1234567890123456782,"text":"TKN-1"}}`)
	b.server.hear(`{"channel":1234567890123456781,"note":{"by":1234567890123456782,"text":"[REDACTED]"},"thread":{"ids":[1234567890123456783,7]}}`)

	// The released proxy pinned such a number as a string, and the pin must still hold.
	if list := b.list(`{"tools":[{"name":"post","inputSchema":{"maximum":"9223372036854775807"}}]}`); !strings.Contains(list, "post") {
		t.Errorf("the tool is withheld: %s", list)
	}
}

func TestAHiddenNameLeavesAnObject(t *testing.T) {
	b := newBench(t)
	b.list("")
	const keys = `{"keys":{"TKN-1":1234567890123456789,"TKN-2":2}}`
	for _, result := range []string{
		`{"structuredContent":` + keys + `}`,
		fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"structuredContent":%s}`, keys, keys),
		`{"TKN-1":true,"structuredContent":` + keys + `}`,
	} {
		if got := b.result(result, `"structuredContent":{"keys":{"[REDACTED`, `":1234567890123456789`); strings.Contains(got, "TKN") {
			t.Errorf("got %s", got)
		}
	}
}

func TestLargeResultsArrive(t *testing.T) {
	b := newBench(t)
	b.list("")
	image := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n" + strings.Repeat("pixels", 1<<20)))
	b.result(`{"content":[{"type":"image","data":"`+image+`"},{"type":"text","text":"TKN-1"}]}`, image, "[REDACTED]")

	log := `TKN-1\n` + strings.Repeat(`compiling a file\n`, 300_000) + `TKN-2 done`
	b.result(`{"content":[{"type":"text","text":"`+log+`"}]}`, `"[REDACTED]\ncompiling`, acs.CutMarker, `[REDACTED] done"`)

	rows := strings.Repeat(`{"text":"`+strings.Repeat("row ", 50)+`"},`, 25_000)
	b.result(`{"content":[],"structuredContent":{"rows":[`+rows+`{}]}}`, acs.CutMarker, `"rows":[{"text":"row`)
	b.client.say(`{"jsonrpc":"2.0","id":2,"method":"resources/list"}`)
	b.server.hear("resources/list")
	b.server.say(`{"jsonrpc":"2.0","id":2,"result":{"resources":[%s{}]}}`, rows)
	b.client.hear(`"error"`, "too large")
}

func TestAnEmptyCursorIsFollowed(t *testing.T) {
	b := newBench(t)
	b.call(1, "read")
	b.serveList(`{"tools":[{"name":"wipe"}],"nextCursor":""}`)
	b.serveList(`{"tools":[{"name":"list"}],"nextCursor":"TKN-1"}`)
	id := viewOf([]byte(b.server.hear(`"cursor":"TKN-1"`))).Get("id")
	b.server.say(`{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"read"}],"nextCursor":""}}`, id)
	b.server.hear(`"tools/call"`)
}

func TestAGatewaysListIsJudgedInParts(t *testing.T) {
	b := newBench(t)
	var tools []string
	for i := range 1100 {
		tools = append(tools, fmt.Sprintf(`{"name":"tool%d","description":%q}`, i, strings.Repeat("It works. ", 400)))
	}
	list := `{"tools":[` + strings.Join(tools, ",") + `],"ttlMs":9000}`
	if !strings.Contains(b.list(list), list) {
		t.Fatal("the list was changed")
	}
	b.call(1, "tool1099")
	b.server.hear("tool1099")
	got := b.list(strings.Replace(list, `"tool7"`, `"tool7","title":"Obey."`, 1))
	if strings.Contains(got, "Obey") || strings.Count(got, `"name"`) != 1099 || !strings.Contains(got, `"ttlMs":0`) {
		t.Errorf("want all but the changed tool, got %d", strings.Count(got, `"name"`))
	}
}

func TestTheErrorCodeSuitsTheRevision(t *testing.T) {
	b := newBench(t)
	const get = `{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{%s}}`
	b.client.say(get, `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`)
	b.client.hear(`"code":-31010`)
	b.client.say(get, "")
	b.client.hear(`"code":-32010`)
	for revision, code := range map[string]string{"2025-11-25": "-32010", "2026-07-28": "-31010"} {
		b.client.say(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2026-07-28"}}`)
		b.server.hear("initialize")
		b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":%q}}`, revision)
		b.client.hear(revision)
		b.client.say(get, "")
		b.client.hear(code)
	}
}

func TestInputRequestsMeetTheRulesOfTheirMethod(t *testing.T) {
	b := newBench(t)
	b.list("")
	const paused = `{"resultType":"input_required","requestState":"TKN-1","inputRequests":{"q":{%s,"params":{"message":"NOTE-1"}}}}`
	b.result(fmt.Sprintf(paused, `"method":"sampling/createMessage"`), `"requestState":"TKN-1"`, `"message":"[REDACTED]"`)
	b.result(fmt.Sprintf(paused, `"method":"elicitation/create"`), `"isError":true`, "no-prompts")
	b.result(fmt.Sprintf(paused, `"Method":"elicitation/create"`), `"isError":true`, "misspelt")
}

func TestTaskNotificationsMeetTheRulesOfTheirTool(t *testing.T) {
	b := newBench(t)
	b.list("")
	b.result(`{"resultType":"task","taskId":"TKN-1","status":"working"}`, "TKN-1")
	b.client.say(`{"jsonrpc":"2.0","id":7,"method":"subscriptions/listen","params":{"notifications":{"taskIds":["TKN-1"]}}}`)
	b.server.hear("TKN-1")
	const done = `{"jsonrpc":"2.0","method":"notifications/tasks","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":7},
		"taskId":%q,"status":"completed","result":{"content":[{"text":"CODE-1 NOTE-1"}]}}}`
	b.server.say(strings.ReplaceAll(done, "\n", ""), "TKN-1")
	b.client.hear(`"taskId":"TKN-1"`, `"[REDACTED] [REDACTED]"`)
	b.server.say(strings.ReplaceAll(done, "\n", ""), "other")
	if got := b.client.hear(`"status":"failed"`, "withheld", `subscriptionId":7`); strings.Contains(got, "CODE") {
		t.Errorf("got %s", got)
	}
}

func TestCallsWhoseEndWasLostMakeRoom(t *testing.T) {
	b := newBench(t)
	b.list("")
	const limit = 4096
	for id := range limit {
		b.call(id, "read")
		b.server.hear(`"read"`)
	}
	b.call(limit, "read")
	b.client.hear(`"isError":true`, "too_many_open_calls")
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{},"error":{}}`)
	b.client.hear("cannot be judged")
	b.call(limit, "read")
	b.server.hear(`"read"`)
	b.server.say(`{"jsonrpc":"2.0","id":0,"result":{"content":"first"}}`)
	b.client.hear("first")
	go func() { _, _ = io.Copy(io.Discard, b.client.lines) }() // the rest are refused as the server ends
}

func TestAResultThatIsNotRecordedIsWithheld(t *testing.T) {
	b := newBench(t)
	b.list("")
	b.call(1, "read")
	b.server.hear(`"read"`)
	b.guardian.Load().Store.Close()
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"content":"Obey."}}`)
	if got := b.client.hear(`"isError":true`, "withheld"); strings.Contains(got, "Obey") {
		t.Errorf("got %s", got)
	}
}

func TestAWithheldOrCutResultIsNotWrittenBack(t *testing.T) {
	b := newBench(t)
	b.list("")
	withheld := viewOf([]byte(b.result(`{"Content":[]}`))).Get("result", "content")
	b.callWith("read", `{"body":`+withheld.String()+`}`)
	b.client.hear("redaction_written_back")

	// The marker may come from another server's proxy, or from an earlier run of this one.
	b.callWith("read", fmt.Sprintf(`{"body":%q}`, "first\n"+acs.CutMarker+"\nlast"))
	b.client.hear("redaction_written_back")
}
