"""Models for the tests."""
import tempfile

import numpy as np

import troupe

DIGITS = "docs/examples/digits"
SLOPE = "docs/examples/slope.pbtxt"
PIXELS = np.loadtxt(DIGITS + ".csv", np.float32, delimiter=",")
ANSWERS = [3, 1, 4, 1, 5, 9]

# "waits" never gets a value, and "spins" never leaves its loop.
ENDLESS = """
node { name: "queue" op: "FIFOQueueV2" attr { key: "component_types" value { list { type: DT_FLOAT } } } }
node { name: "waits" op: "QueueDequeueV2" input: "queue"
       attr { key: "component_types" value { list { type: DT_FLOAT } } } }
node { name: "go" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
node { name: "enter" op: "Enter" input: "go" attr { key: "frame_name" value { s: "loop" } } }
node { name: "merge" op: "Merge" input: ["enter", "next"] attr { key: "T" value { type: DT_BOOL } } }
node { name: "cond" op: "LoopCond" input: "merge" }
node { name: "switch" op: "Switch" input: ["merge", "cond"] }
node { name: "body" op: "Identity" input: "switch:1" }
node { name: "next" op: "NextIteration" input: "body" attr { key: "T" value { type: DT_BOOL } } }
node { name: "spins" op: "Exit" input: "switch" }
"""


def load_text(text, **options):
    with tempfile.NamedTemporaryFile("w", suffix=".pbtxt") as file:
        file.write(text)
        file.flush()
        return troupe.load(file.name, **options)


def unary(dtype, op="Identity"):
    return load_text(f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_{dtype} }} }} }}
        node {{ name: "y" op: "{op}" input: "x" }}""")
