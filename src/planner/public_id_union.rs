//! Lets a look-up by public ID reach the members of a `UNION ALL`.
//!
//! The union's qual names only a column of text. It first has `snowflake_public_id` in it when the
//! planner translates it for a member, and no hook runs between that and the member's paths. But the
//! planner simplifies the translated qual. So we wrap the union's qual in a function that returns its
//! argument, and whose support function rewrites that argument.

use super::known_functions::PUBLIC_ID;
use super::source::Source;
use crate::pg::node::Node;
use crate::server::INTERNAL_SCHEMA;

/// Wraps each qual of the union that reads a column in which some member has public IDs.
pub fn wrap_restrictions(union: &Source<'_>) {
    for restriction in union.rel.baserestrictinfo() {
        let qual = restriction.clause();
        if qual.descendants().into_iter().any(|node| is_public_id_in_a_member(union, node))
            && let Some(wrapped) = qual.builder().call(INTERNAL_SCHEMA, c"member_qual", &[qual])
        {
            // SAFETY: the condition accepts the same rows, and the union is still being opened.
            unsafe { restriction.replace_clause(wrapped) };
        }
    }
}

fn is_public_id_in_a_member<'a>(union: &Source<'a>, expression: Node<'a>) -> bool {
    let column = expression.column().filter(|column| column.belongs_to(union.rel));
    let Some(position) = column.and_then(|column| usize::try_from(column.varattno() - 1).ok())
    else {
        return false;
    };
    let links = union.root.append_rel_list();
    links
        .filter(|link| link.parent_relid() == union.rel.relid())
        .filter_map(|member| member.translated_vars().get(position).copied().flatten())
        .any(|output| PUBLIC_ID.match_call(output.without_relabeling()).is_some())
}
