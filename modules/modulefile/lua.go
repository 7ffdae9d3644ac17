package modulefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// The limits on one Lua file.
const (
	maxInstructions = 20_000_000
	maxCalls        = 200
	maxInherited    = 10
	maxHeap         = 512 << 20
	maxString       = 16 << 20
	// What one of Lmod's functions, a message and a program count as, in instructions.
	functionCost, messageCost, programCost = 1000, 200, 30_000
)

// luaReader gives gopher-lua the functions of Lmod.
type luaReader struct {
	*Run
	state  *lua.LState
	budget *budget
	// failure is the last error raised from Go, whose type Lua would lose.
	failure error
	// undefined is the last global that was read and is not there. Lua's error for calling one does not name it.
	undefined string
}

func (r *Run) lua(text string) error {
	l := &luaReader{Run: r, budget: newBudget()}
	defer l.budget.stop()
	l.state = lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: maxCalls, RegistrySize: 256, RegistryMaxSize: 1 << 16, RegistryGrowStep: 256})
	defer l.state.Close()
	l.openLibraries()
	globals := l.state.NewTable()
	globals.RawSetString("__index", l.state.NewFunction(l.global))
	l.state.SetMetatable(l.state.G.Global, globals)
	l.state.SetContext(l.budget)

	if strings.HasPrefix(text, "#") {
		text = "--" + text
	}
	chunk, err := l.state.Load(strings.NewReader(text), r.File)
	if err == nil {
		err = l.state.CallByParam(lua.P{Fn: chunk, Protect: true})
	}
	if failed, is := errors.AsType[*lua.ApiError](err); is {
		return l.explain(failed, strings.Count(strings.TrimSuffix(text, "\n"), "\n")+1)
	}
	return err
}

// explain words an error as FILE:LINE: CAUSE.
func (l *luaReader) explain(failed *lua.ApiError, lastLine int) error {
	if syntax, is := errors.AsType[*parse.Error](failed.Cause); is {
		if syntax.Pos.Line == parse.EOF {
			return fmt.Errorf("%s:%d: %s at the end of the file", l.File, lastLine, syntax.Message)
		}
		return fmt.Errorf("%s:%d: %s near %.40q", l.File, syntax.Pos.Line, syntax.Message, syntax.Token)
	}
	message := strings.TrimSpace(failed.Object.String())
	if l.failure != nil {
		if where, is := strings.CutSuffix(message, strings.TrimSpace(l.failure.Error())); is {
			return fmt.Errorf("%s%w", where, l.failure)
		}
	}
	if where, is := strings.CutSuffix(message, "attempt to call a non-function object"); is && l.undefined != "" {
		message = where + "there is no function " + l.undefined
	}
	if !strings.Contains(message, ".lua:") {
		message = l.File + ": " + message
	}
	return errors.New(message)
}

// global makes Lmod's functions as they are first used, which most never are.
func (l *luaReader) global(state *lua.LState) int {
	name := state.Get(2).String()
	run := l.question(name)
	if act := l.action(name); act != nil {
		run = func(state *lua.LState) int {
			if l.Mode == Showing {
				fmt.Fprintf(l.Messages, "%s(%s)\n", name, spell(arguments(state)))
			}
			l.check(act(l.strings()))
			return 0
		}
	}
	if run == nil {
		l.undefined = name
		return 0
	}
	return l.give(state.NewFunction(func(state *lua.LState) int {
		l.budget.left -= functionCost
		return run(state)
	}))
}

// check raises err, if there is one.
func (l *luaReader) check(err error) {
	if err != nil {
		l.failure = err
		l.state.RaiseError("%s", err)
	}
}

func (l *luaReader) give(values ...lua.LValue) int {
	for _, value := range values {
		l.state.Push(value)
	}
	return len(values)
}

func arguments(state *lua.LState) []lua.LValue {
	values := make([]lua.LValue, state.GetTop())
	for i := range values {
		values[i] = state.Get(i + 1)
	}
	return values
}

// strings returns the arguments that are text or numbers, up to the first that is not.
// Those of a call such as f{"a", "b", key=1} are the table's.
func (l *luaReader) strings() []string {
	values := arguments(l.state)
	if table, is := l.state.Get(1).(*lua.LTable); is {
		values = nil
		for i := range table.Len() {
			values = append(values, table.RawGetInt(i+1))
		}
	}
	var texts []string
	for _, value := range values {
		if !lua.LVCanConvToString(value) {
			break
		}
		texts = append(texts, value.String())
	}
	return texts
}

// option returns a named argument of a call such as f{key=1}.
func (l *luaReader) option(key string) lua.LValue {
	if table, is := l.state.Get(1).(*lua.LTable); is {
		return table.RawGetString(key)
	}
	return lua.LNil
}

// spell writes values as a modulefile would.
func spell(values []lua.LValue) string {
	words := make([]string, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case lua.LString:
			if words[i] = fmt.Sprintf("%q", string(value)); strings.Contains(string(value), "\n") {
				words[i] = "[[" + string(value) + "]]"
			}
		case *lua.LTable:
			var fields []string
			for key, field := value.Next(lua.LNil); key != lua.LNil; key, field = value.Next(key) {
				text := "{...}"
				if field.Type() != lua.LTTable {
					text = spell([]lua.LValue{field})
				}
				if key.Type() == lua.LTString {
					text = key.String() + "=" + text
				}
				fields = append(fields, text)
			}
			words[i] = "{" + strings.Join(fields, ",") + "}"
		default:
			words[i] = value.String()
		}
	}
	return strings.Join(words, ",")
}

// budget is a context that ends after so many looks at Done, which gopher-lua
// takes before each instruction. Unlike a deadline, it is the same on a slow machine.
type budget struct {
	context.Context
	left    int
	spent   chan struct{}
	bloated atomic.Bool
	stop    context.CancelFunc
}

func newBudget() *budget {
	ctx, stop := context.WithCancel(context.Background())
	b := &budget{Context: ctx, left: maxInstructions, spent: make(chan struct{}), stop: stop}
	close(b.spent)
	go func() {
		for tick := time.Tick(10 * time.Millisecond); !b.bloated.Load(); {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.bloated.Store(memory.HeapAlloc > maxHeap)
			}
		}
	}()
	return b
}

func (b *budget) Done() <-chan struct{} {
	if b.left--; b.left < 0 || b.bloated.Load() {
		return b.spent
	}
	return nil
}

func (b *budget) Err() error {
	if b.bloated.Load() {
		return fmt.Errorf("stopped at %d MiB of memory: does it loop for ever?", maxHeap>>20)
	}
	return cmp.Or(b.Context.Err(), fmt.Errorf("stopped after %d instructions: does it loop for ever?", maxInstructions))
}
