"""Strongly connected components, by Tarjan's algorithm without recursion."""


def components(edges: list[list[int]], roots: list[int]) -> list[list[int]]:
    """Those that `roots` reach. Each comes after all that it leads to, and lists its deepest members first."""
    unvisited = -1
    done = len(edges)
    numbers = [unvisited] * len(edges)
    lowest = [0] * len(edges)
    followed = [0] * len(edges)
    count = 0
    open_nodes: list[int] = []
    found: list[list[int]] = []
    for root in roots:
        path = [root] if numbers[root] == unvisited else []
        while path:
            node = path[-1]
            if numbers[node] == unvisited:
                numbers[node] = lowest[node] = count
                count += 1
                open_nodes.append(node)
            if followed[node] < len(edges[node]):
                target = edges[node][followed[node]]
                if numbers[target] == unvisited:
                    path.append(target)
                else:
                    lowest[node] = min(lowest[node], lowest[target])
                    followed[node] += 1
                continue
            path.pop()
            if lowest[node] == numbers[node]:
                members: list[int] = []
                while not members or members[-1] != node:
                    members.append(open_nodes.pop())
                    lowest[members[-1]] = done
                found.append(members)
    return found


def is_cycle(edges: list[list[int]], component: list[int]) -> bool:
    return len(component) > 1 or component[0] in edges[component[0]]
