package keyspace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/scan"
)

// exam is what one primary has told, and what follows from that.
type exam struct {
	Server
	outage error

	// Each is empty if the server refused to tell.
	info, config map[string]string
	defaultUser  []string // its flags

	noWait error // why the server does not run WAIT for any user

	held     map[*family]bool
	partial  bool // there may be other families than those held
	findings []Finding
}

// noteRefusal turns a server's refusal to tell of subject into a finding, and returns any other error.
func (e *exam) noteRefusal(err error, code, subject, advice string) error {
	if !refused(err) {
		return err
	}
	e.add(code, SeverityUnchecked, fmt.Sprintf("%s could not be checked: %s", subject, withoutArguments(err)), advice)
	return nil
}

// withoutArguments leaves out what a server repeats of a command that it does not know.
func withoutArguments(err error) string {
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return text
}

func (e *exam) readInfo(reply *lua.Reply) error {
	if text := reply.Text(); reply.Err() == nil {
		e.parseInfo(text)
	}
	return e.noteRefusal(reply.Err(), "info", "The version, memory, eviction, persistence and replicas",
		"Allow this user INFO, or look them up in the provider's console.")
}

func (e *exam) readConfig(reply *lua.Reply) error {
	e.config = map[string]string{}
	for name, value := range scan.Fields(reply) {
		e.config[name] = value.Text()
	}
	return e.noteRefusal(reply.Err(), "config", "Snapshots and fsync",
		"See in the provider's console that backups are on, and accept this finding. On your own server, allow this user config|get.")
}

func (e *exam) readDefaultUser(reply *lua.Reply) error {
	if reply.Nil() { // a service may hide the user
		return nil
	}
	for name, value := range scan.Fields(reply) {
		if name == "flags" {
			e.defaultUser = value.Texts()
		}
	}
	return e.noteRefusal(reply.Err(), "default_user", "The default user",
		"See that a client without a password is refused, and accept this finding. On your own server, allow this user acl|getuser.")
}

func (e *exam) readWait(reply *lua.Reply) error {
	reply.Int()
	err := reply.Err()
	if !refused(err) {
		return err
	}
	// A server looks a command up before it checks the user's rights, so NOPERM shows that it has WAIT.
	if code, _ := wire.Reason(err); code != "NOPERM" {
		e.noWait = err
	}
	return nil
}

func (e *exam) parseInfo(text string) {
	e.info = map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		e.info[name] = value
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			e.Replicas++
		}
	}
	e.Product, e.Version = "redis", e.info["redis_version"]
	if version := e.info["valkey_version"]; version != "" {
		e.Product, e.Version = "valkey", version
	}
	e.UsedMemory, e.MaxMemory = e.number("used_memory"), e.number("maxmemory")
	e.Policy, e.AOF = e.info["maxmemory_policy"], e.info["aof_enabled"] == "1"
}

// number is 0 for a field that INFO lacks.
func (e *exam) number(field string) int64 {
	n, _ := strconv.ParseInt(e.info[field], 10, 64)
	return n
}

// holds names the patterns, and the application's families, that have such keys.
func (e *exam) holds(such func(*family) bool) []string {
	var names []string
	for f := range e.held {
		if such(f) {
			names = append(names, cmp.Or(f.pattern, f.Name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *exam) add(code string, severity Severity, problem, advice string) {
	e.findings = append(e.findings, Finding{Code: code, Severity: severity, Server: e.Addr, Problem: problem, Advice: advice})
}
