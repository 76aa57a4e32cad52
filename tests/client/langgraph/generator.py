"""Random LangGraph programs that ask before they act, as source, so that a deploy is a real one."""

from dataclasses import dataclass
from itertools import pairwise
from textwrap import dedent, indent

from tests.client.langgraph.world import CONTEXTS

HEADER = """\
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy, RetryPolicy, Send, interrupt
from feedback.client.langgraph import ask_approval
from tests.client.langgraph.world import *

RETRY = RetryPolicy(initial_interval=0, jitter=False)
CACHE = CachePolicy(key_func=lambda given: given if type(given) is str else repr(given["notes"]))
"""

REVIEW = """
LIMIT_{name} = 200

def review_{name}(ref):
    asked = order(ref)
    if asked["total"] <= LIMIT_{name} or world.waives(ref):
        return asked
    answer = {ask}
    world.heard(ref, answer)
    {fail}
    return {approved} if answer else None
"""


@dataclass
class Site:
    """A place that asks. Each of `refs` is asked about once, and acted on if it is approved."""

    name: str
    shape: str
    refs: list[str]
    #: `ask_approval`, `interrupt`, or the middleware's mode: `batched` or `per_call`.
    asks_by: str
    #: The outermost function that has other questions too, and passes them again on each resume.
    within: str | None = None

    @property
    def is_gated(self):
        return self.asks_by in ("batched", "per_call")

    @property
    def asks_and_acts(self):
        return self.shape not in ("apart", "task_apart", "entrypoint")


class Program:
    """`source` needs `world`, `saver` and `cache`, and makes `graph`."""

    def __init__(self, random):
        self._random, self._parts, self._names = random, [HEADER], 0
        self.sites = {}
        self.is_async = random.random() < 0.35
        self.context = random.choice([None, *CONTEXTS])
        self.kind = random.choices(["graph", "agent", "functional"], [6, 2, 2])[0]
        top = f"checkpointer=saver, cache=cache, context_schema={self.context}"
        if self.kind == "graph":
            self._write(f"graph = {self._graph(depth=0)}.compile(saver, cache=cache)")
        elif self.kind == "agent":
            self._write(f"graph = {self._agent(top).name}_agent")
        else:
            self._entrypoint(top)
        self.source = "\n".join(self._parts)

    def deployed(self, change, site):
        """The source after a deploy. Only `stop_asking` alters what the program does."""
        name = site.name
        if change == "harmless":
            return "# Moved.\n\n" + self.source.replace('"v1"', '"v2"').replace(":\n", ":  # So.\n")
        if site.is_gated:
            gate = "False" if change == "stop_asking" else '{"allowed_decisions": DECISIONS}'
            decisions = 'DECISIONS = ["approve", "edit", "reject", "respond"]\n'
            return decisions + self.source.replace(f'"pay_{name}": True', f'"pay_{name}": {gate}')
        limit = 400 if change == "stop_asking" else 250
        return self.source.replace(f"LIMIT_{name} = 200", f"LIMIT_{name} = {limit}")

    def _write(self, text):
        words = (
            ("async def", "await ", "ainvoke", "")
            if self.is_async
            else ("def", "", "invoke", ".result()")
        )
        text = dedent(text)
        for mark, word in zip(("DEF", "AWAIT ", "INVOKE", ".RESULT"), words, strict=True):
            text = text.replace(mark, word)
        self._parts.append(text)

    def _name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def _maybe(self, text, chance=0.3):
        return text if self._random.random() < chance else ""

    def _site(self, shape, questions, *, asks_by=None, fails=False):
        name = self._name("s")
        asks_by = asks_by or self._random.choice(["ask_approval", "ask_approval", "interrupt"])
        site = self.sites[name] = Site(
            name, shape, [f"{name}.{n}" for n in range(questions)], asks_by
        )
        if not site.is_gated:
            plain = asks_by == "interrupt"
            self._write(
                REVIEW.format(
                    name=name,
                    ask='interrupt({"ref": ref})' if plain else 'ask_approval("pay", asked)',
                    fail="world.fail_once(ref)" if fails else "",
                    approved="asked" if plain else "answer.args",
                )
            )
        return site

    def _graph(self, depth):
        builder = self._name("builder")
        self._write(f"{builder} = StateGraph(State, context_schema={self.context})")
        blocks = [self._block(builder, depth) for _ in range(self._random.randint(1, 2))]
        for (_, last), (first, _) in pairwise(blocks):
            self._write(f'{builder}.add_edge("{last}", "{first}")')
        # A later message is only read. It would otherwise have everything asked again.
        first = f'lambda state: END if len(state["messages"]) > 1 else "{blocks[0][0]}"'
        self._write(f"{builder}.add_conditional_edges(START, {first})")
        return builder

    def _block(self, builder, depth):
        """Adds nodes, and returns the first and the last."""
        nested = [self._parallel, self._subgraph] * (2 - depth) if len(self.sites) < 4 else []
        simple = [
            self._together,
            self._apart,
            self._several,
            self._loop,
            self._send,
            self._calls_agent,
        ]
        return self._random.choice(simple + nested)(builder, depth)

    def _parallel(self, builder, depth):
        name = self._name("fork")
        (one, one_end), (two, two_end) = (self._block(builder, depth + 1) for _ in range(2))
        self._write(f"""
            {builder}.add_node("{name}", lambda state: None)
            {builder}.add_node("{name}_join", lambda state: None)
            {builder}.add_edge("{name}", "{one}").add_edge("{name}", "{two}")
            {builder}.add_edge(["{one_end}", "{two_end}"], "{name}_join")
        """)
        return name, f"{name}_join"

    def _subgraph(self, builder, depth):
        name = self._name("sub")
        earlier = len(self.sites)
        self._write(f"{name}_graph = {self._graph(depth + 1)}.compile()")
        if self._random.random() < 0.5:
            self._write(f'{builder}.add_node("{name}", {name}_graph)')
        else:
            for site in list(self.sites.values())[earlier:]:
                site.within = name
            self._write(f"""
                DEF {name}(state):
                    AWAIT {name}_graph.INVOKE({{"messages": []}})

                {builder}.add_node({name})
            """)
        return name, name

    def _policies(self):
        """Whether the node fails once after its answer, and its options."""
        retry = self._maybe(", retry_policy=RETRY")
        return bool(retry), retry + self._maybe(", cache_policy=CACHE")

    def _then(self, builder, site, last):
        name = site.name
        self._write(
            f'{builder}.add_node("after_{name}", lambda state: world.go_past("{name}", "v1"))'
        )
        if last:
            self._write(f'{builder}.add_edge("{last}", "after_{name}")')
        return name, f"after_{name}"

    def _together(self, builder, depth, shape="together", questions=1):
        fails, options = self._policies()
        site = self._site(shape, questions, fails=fails and questions == 1)
        site.within = site.name if questions > 1 else None
        self._write(f"""
            DEF {site.name}(state):
                for args in [review_{site.name}(ref) for ref in {site.refs}]:
                    if args:
                        world.act(args)

            {builder}.add_node({site.name}{options})
        """)
        return self._then(builder, site, site.name)

    def _several(self, builder, depth):
        return self._together(builder, depth, "several", self._random.randint(2, 3))

    def _apart(self, builder, depth):
        fails, options = self._policies()
        site = self._site("apart", 1, fails=fails)
        name = site.name
        self._write(f"""
            DEF {name}(state):
                return {{"notes": {{"{name}": review_{name}("{name}.0")}}}}

            DEF pay_{name}(state):
                if args := state["notes"]["{name}"]:
                    world.act(args)

            {builder}.add_node({name}{options}).add_node(pay_{name})
            {builder}.add_edge("{name}", "pay_{name}")
        """)
        return self._then(builder, site, f"pay_{name}")

    def _loop(self, builder, depth):
        site = self._site(self._random.choice(["loop", "same_again"]), 2)
        name, options = site.name, self._maybe(", cache_policy=CACHE")
        if site.shape == "same_again":
            site.refs = [site.refs[0]] * 2
        self._write(f"""
            DEF {name}(state):
                done = state["notes"].get("{name}", 0)
                if args := review_{name}({site.refs}[done]):
                    world.act(args)
                return {{"notes": {{"{name}": done + 1}}}}

            {builder}.add_node({name}{options}).add_conditional_edges(
                "{name}", lambda state: "{name}" if state["notes"]["{name}"] < 2 else "after_{name}"
            )
        """)
        return self._then(builder, site, None)

    def _send(self, builder, depth):
        fails, options = self._policies()
        site = self._site("send", self._random.randint(2, 3), fails=fails)
        name = site.name
        self._write(f"""
            DEF each_{name}(ref):
                if args := review_{name}(ref):
                    world.act(args)

            {builder}.add_node("{name}", lambda state: None).add_node(each_{name}{options})
            {builder}.add_conditional_edges(
                "{name}", lambda state: [Send("each_{name}", ref) for ref in {site.refs}]
            )
        """)
        return self._then(builder, site, f"each_{name}")

    def _calls_agent(self, builder, depth):
        site = self._agent(f"context_schema={self.context}")
        site.within = site.name
        self._write(f"""
            DEF {site.name}(state, config):
                AWAIT {site.name}_agent.INVOKE({{"messages": "Pay."}}, config)

            {builder}.add_node({site.name})
        """)
        return self._then(builder, site, site.name)

    def _agent(self, options):
        asks_by = self._random.choice(["batched", "per_call", "ask_approval"])
        retry = self._maybe("ToolRetryMiddleware(initial_delay=0, jitter=False)", 0.4)
        site = self._site("agent", self._random.randint(1, 3), asks_by=asks_by, fails=bool(retry))
        name, cut = site.name, self._random.randint(1, len(site.refs))
        turns = [turn for turn in (site.refs[:cut], site.refs[cut:]) if turn]
        middleware = [retry] if retry else []
        if site.is_gated:
            gates = f'{{"pay_{name}": True, "greet": True}}'
            middleware.append(f'HumanInTheLoopMiddleware({gates}, interrupt_mode="{asks_by}")')
            self._random.shuffle(middleware)
            body = (
                "world.fail_once(ref); " if retry else ""
            ) + 'world.act({"ref": ref, "count": count})'
        else:
            body = f"(args := review_{name}(ref)) and world.act(args)"
        self._write(f'''
            @tool
            DEF pay_{name}(ref: str, count: int):
                """Pay."""
                {body}
                return "Done."

            @tool
            def greet():
                """Greet."""
                return "v1"

            {name}_agent = create_agent(
                Model(tool="pay_{name}", turns={turns}),
                [pay_{name}, greet],
                middleware=[{", ".join(middleware)}],
                {options},
            )
        ''')
        return site

    def _entrypoint(self, options):
        self._write("""
            @task
            DEF pay(args):
                if args:
                    world.act(args)

            @task
            DEF go_past(name):
                world.go_past(name, "v1")
        """)
        steps = [line for _ in range(self._random.randint(1, 3)) for line in self._step()]
        self._write(
            f"@entrypoint({options})\nDEF graph(given):\n" + indent("\n".join(steps), "    ")
        )

    def _step(self):
        shape = self._random.choice(["task", "task_apart", "entrypoint"])
        fails, options = (False, "") if shape == "entrypoint" else self._policies()
        site = self._site(shape, self._random.randint(1, 3) if shape == "task" else 1, fails=fails)
        name, site.within = site.name, "graph"
        if shape == "entrypoint":
            yield f'AWAIT pay(review_{name}("{name}.0")).RESULT'
        else:
            acts = " and world.act(args)" if shape == "task" else ""
            self._write(f"""
                @task({options.removeprefix(", ")})
                DEF {name}(ref):
                    return (args := review_{name}(ref)){acts}
            """)
            yield f"for started in [{name}(ref) for ref in {site.refs}]:"
            yield "    AWAIT pay(AWAIT started.RESULT).RESULT"
        yield f'AWAIT go_past("{name}").RESULT'
