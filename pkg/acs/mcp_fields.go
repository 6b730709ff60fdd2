package acs

import (
	"slices"
	"strconv"
	"strings"
)

// opaquePlaces returns where, in the params or the result of an MCP method, a server
// puts tokens that a client must give back unread: cursors, request states and task
// ids. They are often signed, and so look like secrets, but no model reads or writes
// them. A "*" stands for each element of an array.
func opaquePlaces(method string, isReply bool) []string {
	places := []string{"_meta io.modelcontextprotocol/related-task taskId"}
	isList := slices.Contains([]string{"tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list"}, method)
	switch {
	case isList && isReply:
		return append(places, "nextCursor", "tasks * taskId")
	case isList:
		return append(places, "cursor")
	case method == "tools/call" && isReply:
		return append(places, "requestState", "taskId", "task taskId")
	case method == "tools/call" || method == "prompts/get" || method == "resources/read":
		return append(places, "requestState")
	case strings.HasPrefix(method, "tasks/") || strings.HasPrefix(method, "notifications/tasks"):
		return append(places, "taskId")
	case method == "subscriptions/listen" || method == "notifications/subscriptions/acknowledged":
		return append(places, "notifications taskIds *")
	}
	return places
}

// contentFields returns the members or elements of a container as fields, less the
// strings at the opaque places. One that holds such a place is split into its own parts.
func contentFields(pointer string, container Value, opaque []string) (fields []Field) {
	add := func(name, pattern string, value Value) {
		var below []string
		for _, place := range opaque {
			first, rest, isDeeper := strings.Cut(place, " ")
			switch {
			case first != pattern:
			case !isDeeper && value.Kind() == String:
				return
			case isDeeper && holds(value, rest):
				below = append(below, rest)
			}
		}
		at := pointer + "/" + escapePointer(name)
		if below == nil {
			fields = append(fields, Field{Pointer: at, Value: value, Bare: true})
			return
		}
		fields = append(fields, contentFields(at, value, below)...)
	}
	for name, member := range container.Members() {
		add(name, name, member)
	}
	for i, element := range container.Elements() {
		add(strconv.Itoa(i), "*", element)
	}
	return fields
}

// holds reports whether v has the first step of a place.
func holds(v Value, place string) bool {
	first, _, _ := strings.Cut(place, " ")
	if first == "*" {
		return v.Kind() == Array
	}
	return !v.Get(first).IsZero()
}

// withoutNulls returns an MCP message without params or arguments that are null.
// Some clients write that where MCP lets them leave the member out.
func withoutNulls(message Value) Value {
	params := message.Get("params")
	switch {
	case params.Kind() == Null:
		return message.With("params", Value{})
	case params.Get("arguments").Kind() == Null:
		return message.With("params", params.With("arguments", Value{}))
	}
	return message
}
